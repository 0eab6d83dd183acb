//! The one table of methods: how each is routed, and where its messages hold names and URIs.

use super::{Era, Field};

pub(crate) mod notice {
    pub const INITIALIZED: &str = "notifications/initialized";
    pub const CANCELLED: &str = "notifications/cancelled";
    pub const PROGRESS: &str = "notifications/progress";
    pub const LOG: &str = "notifications/message";
    pub const ROOTS_CHANGED: &str = "notifications/roots/list_changed";
    pub const RESOURCE_UPDATED: &str = "notifications/resources/updated";
    pub const ACKNOWLEDGED: &str = "notifications/subscriptions/acknowledged";
    pub const LEGACY_TASK_STATUS: &str = "notifications/tasks/status";
    pub const TASK_STATUS: &str = "notifications/tasks";
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Method {
    CallTool,
    GetPrompt,
    ReadResource,
    List(ListKind),
    Complete,
    Initialize,
    Discover,
    Ping,
    SetLevel,
    Listen,
    Subscribe,
    Unsubscribe,
    GetSkill,
    ReadDirectory,
    GetTask,
    CancelTask,
    UpdateTask,
    TaskResult,
    ListTasks,
    Other,
}

/// What decides which server gets a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Target {
    /// The gateway answers, or the method is unknown.
    None,
    Name(ListKind),
    Uri,
    /// A completion's `ref`.
    Reference,
    Task,
}

/// Paths from a result to the objects that may hold a URI. `*` is every element.
type Holders = &'static [&'static [&'static str]];

struct Row(Method, &'static str, Option<Era>, Target, Holders);

const CONTENT: Holders = &[&["content", "*"]];
const LEGACY: Option<Era> = Some(Era::Legacy);
const MODERN: Option<Era> = Some(Era::Modern);

#[rustfmt::skip]
const TABLE: &[Row] = {
    use {ListKind::*, Method::*};
    &[
        Row(CallTool,        "tools/call",               None,   Target::Name(Tools),   CONTENT),
        Row(GetPrompt,       "prompts/get",              None,   Target::Name(Prompts), &[&["messages", "*", "content"]]),
        Row(ReadResource,    "resources/read",           None,   Target::Uri,           &[&["contents", "*"]]),
        Row(List(Tools),     "tools/list",               None,   Target::None,          &[]),
        Row(List(Prompts),   "prompts/list",             None,   Target::None,          &[]),
        Row(List(Resources), "resources/list",           None,   Target::None,          &[]),
        Row(List(Templates), "resources/templates/list", None,   Target::None,          &[]),
        Row(List(Skills),    "skills/list",              None,   Target::None,          &[]),
        Row(Complete,        "completion/complete",      None,   Target::Reference,     &[]),
        Row(Initialize,      "initialize",               LEGACY, Target::None,          &[]),
        Row(Discover,        "server/discover",          MODERN, Target::None,          &[]),
        Row(Ping,            "ping",                     LEGACY, Target::None,          &[]),
        Row(SetLevel,        "logging/setLevel",         LEGACY, Target::None,          &[]),
        Row(Listen,          "subscriptions/listen",     MODERN, Target::None,          &[]),
        Row(Subscribe,       "resources/subscribe",      LEGACY, Target::Uri,           &[]),
        Row(Unsubscribe,     "resources/unsubscribe",    LEGACY, Target::Uri,           &[]),
        Row(GetSkill,        "skills/get",               None,   Target::Uri,           &[&["skill"], &["skill", "resources", "*"]]),
        Row(ReadDirectory,   "resources/directory/read", None,   Target::Uri,           &[&["resources", "*"]]),
        Row(GetTask,         "tasks/get",                None,   Target::Task,          &[&["result", "content", "*"]]),
        Row(CancelTask,      "tasks/cancel",             None,   Target::Task,          &[]),
        Row(UpdateTask,      "tasks/update",             MODERN, Target::Task,          &[]),
        Row(TaskResult,      "tasks/result",             LEGACY, Target::Task,          CONTENT),
        Row(ListTasks,       "tasks/list",               LEGACY, Target::None,          &[]),
    ]
};

impl Method {
    pub fn parse(name: &str) -> Self {
        TABLE
            .iter()
            .find(|row| row.1 == name)
            .map_or(Self::Other, |row| row.0)
    }

    fn row(self) -> &'static Row {
        let unknown = &Row(Self::Other, "_OTHER", None, Target::None, &[]);
        TABLE.iter().find(|row| row.0 == self).unwrap_or(unknown)
    }

    pub fn name(self) -> &'static str {
        self.row().1
    }

    pub fn exists_in(self, era: Era) -> bool {
        self.row().2.is_none_or(|only| only == era)
    }

    pub fn target(self) -> Target {
        self.row().3
    }

    pub fn uri_holders(self) -> Holders {
        self.row().4
    }

    /// The parameter that names the target, which `Mcp-Name` mirrors.
    pub fn naming_field(self) -> Option<Field> {
        match self.target() {
            Target::Name(_) => Some(Field::Name),
            Target::Uri => Some(Field::Uri),
            Target::Task => Some(Field::TaskId),
            Target::None | Target::Reference => None,
        }
    }

    /// Whether a legacy request is about the session itself, so that no server answers it.
    pub fn is_about_session(self) -> bool {
        matches!(
            self,
            Self::Initialize | Self::Ping | Self::SetLevel | Self::Subscribe | Self::Unsubscribe
        )
    }

    /// Whether a modern server may answer with `input_required`.
    pub fn can_ask(self) -> bool {
        matches!(self, Self::CallTool | Self::GetPrompt | Self::ReadResource)
    }

    /// Whether a modern result carries `ttlMs` and `cacheScope`.
    pub fn is_cacheable(self) -> bool {
        matches!(
            self,
            Self::List(_) | Self::ReadResource | Self::Discover | Self::GetSkill
        )
    }
}

/// A list that the catalog holds and merges.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum ListKind {
    Tools,
    Prompts,
    Resources,
    Templates,
    Skills,
}

impl ListKind {
    pub const ALL: [Self; 5] = [
        Self::Tools,
        Self::Prompts,
        Self::Resources,
        Self::Templates,
        Self::Skills,
    ];

    /// The lists that have a change notice of their own.
    pub const ANNOUNCED: [Self; 3] = [Self::Tools, Self::Prompts, Self::Resources];

    /// The result's member that holds the items.
    pub fn member(self) -> &'static str {
        [
            "tools",
            "prompts",
            "resources",
            "resourceTemplates",
            "skills",
        ][self as usize]
    }

    /// The member that identifies an item.
    pub fn key(self) -> &'static str {
        ["name", "name", "uri", "uriTemplate", "uri"][self as usize]
    }

    pub fn is_named(self) -> bool {
        matches!(self, Self::Tools | Self::Prompts)
    }

    /// The list whose change notice covers this one.
    pub fn announced_as(self) -> Self {
        if self.is_named() {
            self
        } else {
            Self::Resources
        }
    }

    pub fn changed_notice(self) -> &'static str {
        match self {
            Self::Tools => "notifications/tools/list_changed",
            Self::Prompts => "notifications/prompts/list_changed",
            _ => "notifications/resources/list_changed",
        }
    }

    /// The member of a `subscriptions/listen` filter that asks for the change notice.
    pub fn listen_flag(self) -> &'static str {
        match self {
            Self::Tools => "toolsListChanged",
            Self::Prompts => "promptsListChanged",
            _ => "resourcesListChanged",
        }
    }
}
