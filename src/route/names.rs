//! The names that merged endpoints give to tools and prompts.

use aws_lc_rs::digest::{SHA256, digest};

const SEPARATOR: &str = "__";
const HASH_DIGITS: usize = 8;

pub(super) struct Naming {
    prefix: String,
    /// What a name starts with when it could be kept as it is, and when it had to be cleaned.
    stems: [String; 2],
    max_length: usize,
}

impl Naming {
    pub fn new(prefix: &str, max_length: usize) -> Self {
        // A third of the room at most, so that the tool's own name still shows.
        let mut short = clean(prefix, max_length / 3);
        if !starts_with_letter(&short) {
            short.insert_str(0, "mcp");
        }
        let stem = |text: &str| {
            if prefix.is_empty() {
                String::new()
            } else {
                format!("{text}{SEPARATOR}")
            }
        };
        Self {
            prefix: prefix.into(),
            stems: [stem(prefix), stem(&short)],
            max_length,
        }
    }

    pub fn is_prefixed(&self) -> bool {
        !self.prefix.is_empty()
    }

    /// Depends on nothing but the prefix and the name, so it is the same at every start.
    pub fn expose(&self, name: &str) -> String {
        let whole = format!("{}{name}", self.stems[0]);
        if whole.len() <= self.max_length
            && starts_with_letter(&whole)
            && whole.chars().all(is_legal)
        {
            return whole;
        }
        let mut cleaned = format!("{}{}", self.stems[1], clean(name, self.max_length));
        if !starts_with_letter(&cleaned) {
            cleaned.insert(0, 't');
        }
        cleaned.truncate(self.max_length.saturating_sub(HASH_DIGITS + 1).max(1));
        format!(
            "{cleaned}_{}",
            short_hash(&format!("{}\0{name}", self.prefix))
        )
    }

    /// Rules a server out without looking at its table. Only the table rules one in.
    pub fn may_own(&self, exposed: &str) -> bool {
        let room = self.max_length.saturating_sub(HASH_DIGITS + 1);
        let [whole, short] = &self.stems;
        exposed.starts_with(whole) || exposed.starts_with(short.get(..room).unwrap_or(short))
    }
}

fn is_legal(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '-')
}

fn starts_with_letter(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphabetic())
}

fn clean(text: &str, max_length: usize) -> String {
    let words: Vec<_> = text
        .split(|character| !is_legal(character))
        .filter(|word| !word.is_empty())
        .collect();
    words.join("_").chars().take(max_length).collect()
}

pub(super) fn short_hash(text: &str) -> String {
    hex::encode(&digest(&SHA256, text.as_bytes()).as_ref()[..HASH_DIGITS / 2])
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::wire::seeded())]

        #[test]
        fn names_are_legal_distinct_and_found(prefix in ".{0,80}|[a-z]{0,5}", a in ".{0,100}|[a-z.]{0,4}", b in "[a-z_.]{0,4}", most in 16..100usize) {
            let naming = Naming::new(&prefix, most);
            let exposed = naming.expose(&a);
            prop_assert!(exposed.len() <= most && starts_with_letter(&exposed) && exposed.chars().all(is_legal));
            prop_assert!(naming.may_own(&exposed));
            prop_assert_eq!(exposed == naming.expose(&b), a == b);
        }
    }

    #[test]
    fn a_legal_name_is_kept() {
        assert_eq!(
            Naming::new("files", 64).expose("read-file"),
            "files__read-file"
        );
        assert_eq!(Naming::new("", 64).expose("read_file"), "read_file");
    }
}
