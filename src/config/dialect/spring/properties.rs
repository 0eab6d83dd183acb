//! A Spring application's files as the one set of properties that it would run with.

use std::{env, path::Path, rc::Rc};

use crate::config::{
    Format,
    error::Problem,
    spelling::fold,
    syntax::Source,
    tree::{Entries, Node, Value},
    variables::Variables,
};

/// Maven fills in a value such as `@project.name@` before Spring reads it. As it stands it is not
/// YAML, so it becomes a placeholder, which matters only if a server uses it.
pub(in crate::config) fn with_maven_tokens_as_placeholders(source: Rc<Source>) -> Rc<Source> {
    let name = source.path.file_name().unwrap_or_default();
    if source.format != Format::Yaml || !name.to_string_lossy().starts_with("application") {
        return source;
    }
    let rewrite = |line: &str| {
        let (key, rest) = line.split_once(": @")?;
        let (token, tail) = rest.split_once('@')?;
        Some(format!("{key}: ${{{token}}}{tail}"))
    };
    let lines = source.text.split_inclusive('\n');
    let lines = lines.map(|line| rewrite(line).unwrap_or_else(|| line.into()));
    Source::file(&source.path, lines.collect())
}

/// Every property by its dotted name, from the documents and the files whose profile is active.
/// They are left in `variables` too, since one may refer to another.
pub(super) fn active(
    documents: &[Node],
    variables: &mut Variables<'_>,
) -> Result<Entries, Problem> {
    let mut properties = Entries::new();
    for document in documents {
        apply(document, &mut properties, variables);
    }
    for profile in profiles(&properties, variables) {
        for document in profile_documents(&profile, variables)? {
            apply(&document, &mut properties, variables);
        }
    }
    Ok(properties)
}

fn apply(document: &Node, properties: &mut Entries, variables: &mut Variables<'_>) {
    let mut own = Entries::new();
    flatten("", document, &mut own);
    let conditions = values_of("spring.config.activate.onprofile", &own);
    let conditions: Vec<_> = conditions.filter_map(Node::text).collect();
    if !conditions.is_empty() {
        let active = profiles(properties, variables);
        let is_active = |profile: &str| active.iter().any(|name| name == profile.trim());
        let holds = |term: &str| match term.trim().strip_prefix('!') {
            Some(profile) => !is_active(profile),
            None => is_active(term),
        };
        let mut alternatives = conditions.iter().flat_map(|any| any.split([',', '|']));
        if !alternatives.any(|all| all.split('&').all(holds)) {
            return;
        }
    }
    // A list is replaced whole, not item by item.
    let lists: Vec<_> = own
        .keys()
        .filter_map(|key| key.strip_suffix("0]"))
        .collect();
    properties.retain(|key, _| !lists.iter().any(|list| key.starts_with(list)));
    properties.extend(own);
    let texts = properties
        .iter()
        .filter_map(|(key, node)| Some((key.clone(), node.text()?.into())));
    variables.fallbacks = texts.collect();
}

/// The value of a property, or the items of its list.
fn values_of<'a>(name: &'a str, properties: &'a Entries) -> impl Iterator<Item = &'a Node> {
    let is_it = move |key: &str| fold(key).split('[').next() == Some(name);
    properties
        .iter()
        .filter(move |(key, _)| is_it(key))
        .map(|(_, node)| node)
}

fn profiles(properties: &Entries, variables: &mut Variables<'_>) -> Vec<String> {
    let mut lists = Vec::from_iter(env::var("SPRING_PROFILES_ACTIVE"));
    if lists.is_empty() {
        for node in values_of("spring.profiles.active", properties) {
            let mut node = node.clone();
            variables.expand(&mut node);
            if let Some(problem) = node.unusable() {
                let remedy = "set SPRING_PROFILES_ACTIVE to say which profiles apply";
                variables
                    .files
                    .warnings
                    .push(format!("{}; {remedy}", problem.summary()));
            }
            lists.extend(node.text().map(String::from));
        }
    }
    if lists.is_empty() {
        lists.push("default".into());
    }
    let names = lists.iter().flat_map(|list| list.split(','));
    names.map(|name| name.trim().into()).collect()
}

/// What `application-dev.yml` adds to `application.yml`, if there is such a file.
fn profile_documents(profile: &str, variables: &mut Variables<'_>) -> Result<Vec<Node>, Problem> {
    let base: &Path = &variables.source.path;
    let stem = base.file_stem().unwrap_or_default().to_string_lossy();
    let mut documents = Vec::new();
    // Spring lets a properties file win.
    for extension in ["yaml", "yml", "properties"] {
        let path = base.with_file_name(format!("{stem}-{profile}.{extension}"));
        if let Ok(text) = variables.files.read(&path) {
            documents.extend(with_maven_tokens_as_placeholders(Source::file(&path, text)).parse()?);
        }
    }
    Ok(documents)
}

fn flatten(name: &str, node: &Node, properties: &mut Entries) {
    match &node.value {
        // An empty map stays, since `auth: {}` is a setting.
        Value::Map(entries) if !entries.is_empty() => {
            for (key, child) in entries {
                let dot = if name.is_empty() { "" } else { "." };
                flatten(&format!("{name}{dot}{key}"), child, properties);
            }
        }
        Value::List(items) => {
            for (index, item) in items.iter().enumerate() {
                flatten(&format!("{name}[{index}]"), item, properties);
            }
        }
        _ => drop(properties.insert(name.into(), node.clone())),
    }
}
