//! A client's capabilities, in a form that can be narrowed, compared and written for either era.

use std::sync::Arc;

use super::{Era, Json, Message};

pub(crate) mod extension {
    pub const TASKS: &str = "io.modelcontextprotocol/tasks";
    pub const APPS: &str = "io.modelcontextprotocol/ui";
    pub const SKILLS: &str = "io.modelcontextprotocol/skills";

    /// The extensions whose messages a merged endpoint can route.
    pub const ROUTABLE: [&str; 3] = [TASKS, APPS, SKILLS];
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub(crate) struct Abilities: u16 {
        const SAMPLING = 1;
        const SAMPLING_CONTEXT = 1 << 1;
        const SAMPLING_TOOLS = 1 << 2;
        const ELICITATION = 1 << 3;
        const ELICITATION_FORM = 1 << 4;
        const ELICITATION_URL = 1 << 5;
        const ROOTS = 1 << 6;
        const ROOTS_CHANGE = 1 << 7;
        /// The modern tasks extension.
        const TASKS = 1 << 8;

        const ALL_ROOTS = Self::ROOTS.bits() | Self::ROOTS_CHANGE.bits();
        const BASIC_ASKS = Self::SAMPLING.bits() | Self::ELICITATION.bits() | Self::ROOTS.bits();
        const ALL_ASKS = 0xff;
    }
}

type Features = &'static [(&'static str, Abilities)];

/// Each kind of question: its capability, its method, its flag and its sub-capabilities.
const ASKS: [(&str, &str, Abilities, Features); 3] = [
    (
        "sampling",
        "sampling/createMessage",
        Abilities::SAMPLING,
        &[
            ("context", Abilities::SAMPLING_CONTEXT),
            ("tools", Abilities::SAMPLING_TOOLS),
        ],
    ),
    (
        "elicitation",
        "elicitation/create",
        Abilities::ELICITATION,
        &[
            ("form", Abilities::ELICITATION_FORM),
            ("url", Abilities::ELICITATION_URL),
        ],
    ),
    (
        "roots",
        "roots/list",
        Abilities::ROOTS,
        &[("listChanged", Abilities::ROOTS_CHANGE)],
    ),
];

impl Abilities {
    /// What a client needs to answer a server's request; `None` for a method outside the core.
    pub fn needed_for(question: &Message) -> Option<Self> {
        let method = question.method();
        let kind = ASKS.iter().find(|ask| ask.1 == method)?.2;
        let has = |key| question.body().get(key).filter(|value| !value.is_null());
        Some(
            kind | match kind {
                Self::ELICITATION if has("mode").is_some_and(|mode| mode.is("url")) => {
                    Self::ELICITATION_URL
                }
                Self::ELICITATION => Self::ELICITATION_FORM,
                Self::SAMPLING if has("tools").or(has("toolChoice")).is_some() => {
                    Self::SAMPLING_TOOLS
                }
                _ => Self::empty(),
            },
        )
    }

    /// Elicitation that names no mode means forms.
    pub fn covers(self, needs: Self) -> bool {
        let implied = if self.contains(Self::ELICITATION_URL) {
            Self::empty()
        } else {
            Self::ELICITATION_FORM
        };
        (self | implied).contains(needs)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Capabilities {
    pub abilities: Abilities,
    /// The members of `extensions` other than tasks, sorted, as JSON text.
    extensions: Option<Arc<str>>,
    /// Members that the gateway doesn't interpret, such as `experimental`, as JSON text.
    others: Option<Arc<str>>,
}

impl Capabilities {
    /// Reads what a client declared. Unless `any_extension`, those that can't be routed are left
    /// out; the flag that is returned says whether any was.
    pub fn read(declared: Json, any_extension: bool) -> (Self, bool) {
        let mut abilities = Abilities::empty();
        let mut extensions = Vec::new();
        let mut others = Vec::new();
        let mut narrowed = false;
        let text = |key: Json, value: Json| format!("{}:{}", key.text(), value.text());
        for member in declared.members().filter(|member| !member.value.is_null()) {
            if let Some((_, _, flag, features)) = ASKS.iter().find(|ask| member.key.is(ask.0)) {
                abilities |= *flag;
                for (name, feature) in *features {
                    let value = member.value.get(name);
                    abilities.set(
                        *feature,
                        value.is_some_and(|v| v.is_object() || v.is_true()),
                    );
                }
            } else if member.key.is("extensions") {
                for extension in member.value.members() {
                    let routable = extension::ROUTABLE
                        .iter()
                        .any(|name| extension.key.is(name));
                    if extension.key.is(extension::TASKS) {
                        abilities |= Abilities::TASKS;
                    } else if any_extension || routable {
                        extensions.push(text(extension.key, extension.value));
                    } else {
                        narrowed = true;
                    }
                }
            } else if any_extension || !member.key.is("tasks") {
                others.push(text(member.key, member.value));
            }
        }
        extensions.sort();
        let join = |members: Vec<String>| (!members.is_empty()).then(|| members.join(",").into());
        (
            Self {
                abilities,
                extensions: join(extensions),
                others: join(others),
            },
            narrowed,
        )
    }

    /// Only what can change a server's lists, so that alike clients can share a link.
    pub fn normalized(&self) -> Self {
        Self {
            abilities: self.abilities,
            extensions: self.extensions.clone(),
            others: None,
        }
    }

    pub fn only(abilities: Abilities) -> Self {
        Self {
            abilities,
            ..Self::default()
        }
    }

    pub fn with(mut self, abilities: Abilities) -> Self {
        self.abilities |= abilities;
        self
    }

    pub fn without(mut self, abilities: Abilities) -> Self {
        self.abilities -= abilities;
        self
    }

    /// The capabilities object for a server of `era`.
    pub fn to_json(&self, era: Era) -> String {
        let unknown = if era == Era::Modern {
            Abilities::ROOTS_CHANGE
        } else {
            Abilities::TASKS
        };
        let abilities = self.abilities - unknown;
        let mut members = Vec::new();
        for (name, _, _, features) in ASKS.iter().filter(|ask| abilities.contains(ask.2)) {
            let write = |(name, flag): &(&str, Abilities)| {
                let value = if *flag == Abilities::ROOTS_CHANGE {
                    "true"
                } else {
                    "{}"
                };
                abilities
                    .contains(*flag)
                    .then(|| format!("\"{name}\":{value}"))
            };
            let features: Vec<_> = features.iter().filter_map(write).collect();
            members.push(format!("\"{name}\":{{{}}}", features.join(",")));
        }
        let tasks = abilities.contains(Abilities::TASKS);
        let tasks = tasks.then(|| format!("\"{}\":{{}}", extension::TASKS));
        let extensions = [self.extensions.as_deref(), tasks.as_deref()];
        let extensions: Vec<_> = extensions.into_iter().flatten().collect();
        if !extensions.is_empty() {
            members.push(format!("\"extensions\":{{{}}}", extensions.join(",")));
        }
        members.extend(self.others.as_deref().map(str::to_owned));
        format!("{{{}}}", members.join(","))
    }
}
