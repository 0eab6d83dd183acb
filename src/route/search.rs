//! BM25 ranking of tools, and the two tools that stand in for a large catalog.

mod terms;

use foldhash::HashMap;
use serde::Deserialize;
use serde_json::Value;

/// The tool that finds others. It takes `query` and `limit`.
pub(crate) const SEARCH_TOOL: &str = "search_tools";
/// The tool that calls one that was found. It takes `name` and `arguments`.
pub(crate) const CALL_TOOL: &str = "call_tool";
/// The number of results when `limit` is left out.
pub(crate) const DEFAULT_LIMIT: usize = 5;
/// The most results of one search.
pub(crate) const MAX_LIMIT: usize = 50;

/// The definitions of [`SEARCH_TOOL`] and [`CALL_TOOL`], each a JSON object on one line.
pub(crate) const DEFINITIONS: [&str; 2] = [
    concat!(
        r#"{"name":"search_tools","title":"Search tools","description":"Finds tools that are "#,
        r#"available but not listed. Returns their full definitions, best match first. Run one "#,
        r#"with call_tool. If none fits, search again in other words.","inputSchema":{"type":"#,
        r#""object","properties":{"query":{"type":"string","description":"Keywords for the "#,
        r#"action and its object, such as 'create issue', or a tool's name."},"limit":{"type":"#,
        r#""integer","minimum":1,"maximum":50,"default":5,"description":"The most tools to "#,
        r#"return."}},"required":["query"]},"annotations":{"readOnlyHint":true,"#,
        r#""idempotentHint":true,"openWorldHint":false}}"#,
    ),
    concat!(
        r#"{"name":"call_tool","title":"Call a tool","description":"Runs a tool that "#,
        r#"search_tools found, and returns its result.","inputSchema":{"type":"object","#,
        r#""properties":{"name":{"type":"string","description":"The tool's name, exactly as "#,
        r#"search_tools gave it."},"arguments":{"type":"object","additionalProperties":true,"#,
        r#""description":"Arguments that match the tool's inputSchema."}},"required":["name"]}}"#,
    ),
];

/// BM25's k1: how soon repeats of a term stop counting.
const SATURATION: f32 = 1.2;
/// BM25's b: how much a long field is discounted.
const LENGTH_DISCOUNT: f32 = 0.75;
/// What a term counts for in the name, the description and the parameters.
const FIELD_WEIGHTS: [f32; FIELDS] = [3.0, 1.0, 0.3];
const FIELDS: usize = 3;
/// The rest of a longer query is ignored, which bounds the work of one search.
const MAX_QUERY_BYTES: usize = 1024;
/// How many levels of nested parameters are indexed.
const PARAMETER_DEPTH: usize = 2;

/// An inverted index over tool definitions, ranked by BM25F.
pub(crate) struct Index {
    /// Each term's finished score in each tool that has it, so that a search only adds.
    postings: HashMap<Box<str>, Vec<(u32, f32)>>,
    names: HashMap<String, usize>,
    tools: usize,
}

impl Index {
    /// Indexes raw tool definitions. One that can't be read keeps its position and never matches.
    pub(crate) fn new<'a>(definitions: impl Iterator<Item = &'a [u8]>) -> Self {
        let mut counts = HashMap::<Box<str>, Vec<(u32, [f32; FIELDS])>>::default();
        let mut lengths = Vec::new();
        let mut names = HashMap::default();
        for (position, definition) in (0..).zip(definitions) {
            let tool: Tool = serde_json::from_slice(definition).unwrap_or_default();
            let mut length = [0.0; FIELDS];
            for (field, text) in tool.fields().iter().enumerate() {
                terms::for_each(text, |term| {
                    length[field] += 1.0;
                    let tools = counts.entry(term.into()).or_default();
                    match tools.last_mut() {
                        Some((last, count)) if *last == position => count[field] += 1.0,
                        _ => tools.push((position, std::array::from_fn(|f| (f == field).into()))),
                    }
                });
            }
            if !tool.name.is_empty() {
                names.entry(tool.name).or_insert(lengths.len());
            }
            lengths.push(length);
        }

        let weights = term_weights(&lengths);
        let postings = counts.into_iter().map(|(term, tools)| {
            let having = tools.len() as f32;
            let rarity = ((lengths.len() as f32 - having + 0.5) / (having + 0.5)).ln_1p();
            let scores = tools.iter().map(|&(position, count)| {
                let weight = weights[position as usize];
                let frequency: f32 = (0..FIELDS).map(|field| count[field] * weight[field]).sum();
                (position, rarity * frequency / (frequency + SATURATION))
            });
            (term, scores.collect())
        });
        Self {
            postings: postings.collect(),
            names,
            tools: lengths.len(),
        }
    }

    /// The positions of at most `limit` tools that match, best first. Ties keep the list's order.
    pub(crate) fn search(&self, query: &str, limit: usize) -> Vec<usize> {
        let query = query[..query.floor_char_boundary(MAX_QUERY_BYTES)].trim();
        let mut wanted = std::collections::BTreeMap::new();
        terms::for_each(query, |term| {
            wanted.extend(self.postings.get_key_value(term))
        });

        let mut scores = vec![0.0; self.tools];
        for &(position, score) in wanted.into_values().flatten() {
            scores[position as usize] += score;
        }
        if let Some(&named) = self.names.get(query) {
            scores[named] = f32::INFINITY;
        }

        let best_first = |a: &usize, b: &usize| scores[*b].total_cmp(&scores[*a]).then(a.cmp(b));
        let mut found: Vec<usize> = (0..self.tools).filter(|&at| scores[at] > 0.0).collect();
        if limit < found.len() {
            found.select_nth_unstable_by(limit, best_first);
            found.truncate(limit);
        }
        found.sort_unstable_by(best_first);
        found
    }
}

/// What one occurrence of a term counts for in each field of each tool.
fn term_weights(lengths: &[[f32; FIELDS]]) -> Vec<[f32; FIELDS]> {
    let average: [f32; FIELDS] = std::array::from_fn(|field| {
        let total: f32 = lengths.iter().map(|length| length[field]).sum();
        (total / lengths.len() as f32).max(1.0)
    });
    let weigh = |length: &[f32; FIELDS]| {
        std::array::from_fn(|field| {
            let relative = length[field] / average[field];
            FIELD_WEIGHTS[field] / (1.0 - LENGTH_DISCOUNT + LENGTH_DISCOUNT * relative)
        })
    };
    lengths.iter().map(weigh).collect()
}

/// The parts of a definition that are searched. Servers send nulls and worse, hence `Value`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Tool {
    name: String,
    title: Value,
    description: Value,
    input_schema: Value,
    annotations: Value,
}

impl Tool {
    fn fields(&self) -> [String; FIELDS] {
        let title = self.title.as_str().or(self.annotations["title"].as_str());
        let prose = [title, self.description.as_str()].map(Option::unwrap_or_default);
        let mut parameters = Vec::new();
        parameter_texts(&self.input_schema, PARAMETER_DEPTH, &mut parameters);
        [self.name.clone(), prose.join(" "), parameters.join(" ")]
    }
}

fn parameter_texts<'a>(schema: &'a Value, depth: usize, texts: &mut Vec<&'a str>) {
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        texts.push(name);
        texts.extend(property["description"].as_str());
        let choices = property["enum"].as_array().into_iter().flatten();
        texts.extend(choices.filter_map(Value::as_str));
        if depth > 1 {
            parameter_texts(property.get("items").unwrap_or(property), depth - 1, texts);
        }
    }
}

#[cfg(test)]
mod tests;
