//! The JSON validator. One pass checks the whole grammar and notes where the large values end.

use wide::u8x16;

/// Values at least this long are remembered, so that later readers jump over them.
const LARGE: usize = 256;

/// The place of a value in its document.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Span {
    start: u32,
    end: u32,
}

impl Span {
    /// Documents are refused at 4 GiB, so offsets fit.
    pub fn new(start: usize, end: usize) -> Self {
        Self {
            start: start as u32,
            end: end as u32,
        }
    }

    pub fn start(self) -> usize {
        self.start as usize
    }

    pub fn end(self) -> usize {
        self.end as usize
    }

    pub fn range(self) -> std::ops::Range<usize> {
        self.start()..self.end()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum SyntaxError {
    #[error("invalid JSON at byte {0}")]
    Json(usize),
    #[error("invalid UTF-8; encode messages as UTF-8")]
    Utf8,
    #[error("JSON nested deeper than the limit (gateway.limits.nesting)")]
    TooDeep,
    #[error("a message of 4 GiB or more")]
    TooLong,
}

type Scanned = Result<usize, SyntaxError>;

/// Returns the root value's span, and the spans of all large values in order of their start.
pub(super) fn validate(bytes: &[u8], max_depth: usize) -> Result<(Span, Vec<Span>), SyntaxError> {
    u32::try_from(bytes.len()).map_err(|_| SyntaxError::TooLong)?;
    simdutf8::basic::from_utf8(bytes).map_err(|_| SyntaxError::Utf8)?;
    let mut scanner = Scanner {
        bytes,
        large: Vec::new(),
    };
    let start = skip_space(
        bytes,
        if bytes.starts_with(super::chunks::BOM) {
            3
        } else {
            0
        },
    );
    let end = scanner.value(start, max_depth)?;
    if skip_space(bytes, end) != bytes.len() {
        return Err(SyntaxError::Json(end));
    }
    scanner.large.sort_unstable();
    Ok((Span::new(start, end), scanner.large))
}

/// Finds the end of a value in a document that [`validate`] has passed.
#[inline]
pub(super) fn value_end(bytes: &[u8], start: usize) -> usize {
    Scanner {
        bytes,
        large: Vec::new(),
    }
    .value(start, usize::MAX)
    .unwrap_or(bytes.len())
}

#[inline]
pub(super) fn skip_space(bytes: &[u8], mut at: usize) -> usize {
    while let Some(b' ' | b'\n' | b'\r' | b'\t') = bytes.get(at) {
        at += 1;
    }
    at
}

struct Scanner<'a> {
    bytes: &'a [u8],
    large: Vec<Span>,
}

impl Scanner<'_> {
    #[inline]
    fn value(&mut self, start: usize, depth_left: usize) -> Scanned {
        let end = match self.bytes.get(start) {
            Some(b'"') => string_end(self.bytes, start + 1)?,
            Some(b'{') => self.container(start, b'}', depth_left)?,
            Some(b'[') => self.container(start, b']', depth_left)?,
            _ => scalar_end(self.bytes, start)?,
        };
        if end - start >= LARGE {
            self.large.push(Span::new(start, end));
        }
        Ok(end)
    }

    fn container(&mut self, start: usize, close: u8, depth_left: usize) -> Scanned {
        let depth_left = depth_left.checked_sub(1).ok_or(SyntaxError::TooDeep)?;
        let mut at = skip_space(self.bytes, start + 1);
        if self.bytes.get(at) == Some(&close) {
            return Ok(at + 1);
        }
        loop {
            if close == b'}' {
                at = string_end(self.bytes, self.expect(at, b'"')?)?;
                at = skip_space(self.bytes, self.expect(skip_space(self.bytes, at), b':')?);
            }
            at = skip_space(self.bytes, self.value(at, depth_left)?);
            if self.bytes.get(at) == Some(&close) {
                return Ok(at + 1);
            }
            at = skip_space(self.bytes, self.expect(at, b',')?);
        }
    }

    #[inline]
    fn expect(&self, at: usize, byte: u8) -> Scanned {
        if self.bytes.get(at) == Some(&byte) {
            Ok(at + 1)
        } else {
            Err(SyntaxError::Json(at))
        }
    }
}

fn scalar_end(bytes: &[u8], start: usize) -> Scanned {
    let rest = bytes.get(start..).unwrap_or_default();
    if let Some(word) = ["true", "false", "null"]
        .iter()
        .find(|w| rest.starts_with(w.as_bytes()))
    {
        return Ok(start + word.len());
    }
    let digits = |from: usize| {
        let count = bytes
            .iter()
            .skip(from)
            .take_while(|byte| byte.is_ascii_digit())
            .count();
        if count == 0 {
            Err(SyntaxError::Json(from))
        } else {
            Ok(from + count)
        }
    };
    let mut at = start + usize::from(rest.first() == Some(&b'-'));
    at = if bytes.get(at) == Some(&b'0') {
        at + 1
    } else {
        digits(at)?
    };
    if bytes.get(at) == Some(&b'.') {
        at = digits(at + 1)?;
    }
    if let Some(b'e' | b'E') = bytes.get(at) {
        at = digits(at + 1 + usize::from(matches!(bytes.get(at + 1), Some(b'+' | b'-'))))?;
    }
    Ok(at)
}

/// Finds the end of the string whose text starts at `at`.
#[inline]
pub(super) fn string_end(bytes: &[u8], mut at: usize) -> Scanned {
    // Most strings are short and plain, and end within one or two vectors.
    for _ in 0..3 {
        let Some(lane) = bytes.get(at..).and_then(<[u8]>::first_chunk) else {
            break;
        };
        let lane = u8x16::from_array(*lane);
        let special = (equals(lane, b'"') | equals(lane, b'\\') | controls(lane)).to_bitmask();
        if special != 0 {
            at += special.trailing_zeros() as usize;
            if bytes.get(at) == Some(&b'"') {
                return Ok(at + 1);
            }
            break;
        }
        at += 16;
    }
    long_string_end(bytes, at)
}

/// Reads 64 bytes at a time as bit masks, so that escapes cost no branch each.
fn long_string_end(bytes: &[u8], mut at: usize) -> Scanned {
    let mut first_is_escaped = 0;
    loop {
        let block = Block::at(bytes, at);
        let quotes = block.mask(|lane| equals(lane, b'"'));
        let backslashes = block.mask(|lane| equals(lane, b'\\'));
        let mut stops = block.mask(controls);
        if backslashes | first_is_escaped == 0 {
            stops |= quotes;
        } else {
            let escaped = escaped_bytes(backslashes, &mut first_is_escaped);
            stops |= quotes & !escaped;
            let inside = stops.wrapping_sub(1) & !stops;
            let common = block.mask(|lane| equals(lane, b'n') | equals(lane, b't'));
            let mut unusual = escaped & inside & !(quotes | backslashes | common);
            while unusual != 0 {
                check_escape(bytes, at + unusual.trailing_zeros() as usize)?;
                unusual &= unusual - 1;
            }
        }
        if stops != 0 {
            let stop = at + stops.trailing_zeros() as usize;
            let closes = bytes.get(stop) == Some(&b'"');
            return if closes {
                Ok(stop + 1)
            } else {
                Err(SyntaxError::Json(stop))
            };
        }
        at += 64;
    }
}

/// Marks each byte that follows an odd run of backslashes. A subtraction's borrow ripples through
/// each run and leaves its parity behind.
fn escaped_bytes(backslashes: u64, first_is_escaped: &mut u64) -> u64 {
    const ODD_BITS: u64 = 0xAAAA_AAAA_AAAA_AAAA;
    let starters = backslashes & !*first_is_escaped;
    let runs = ((starters << 1) | ODD_BITS).wrapping_sub(starters) ^ ODD_BITS;
    let escaped = runs ^ (backslashes | *first_is_escaped);
    *first_is_escaped = (runs & backslashes) >> 63;
    escaped
}

fn check_escape(bytes: &[u8], at: usize) -> Result<(), SyntaxError> {
    match bytes.get(at..) {
        Some([b'u', a, b, c, d, ..]) if [a, b, c, d].iter().all(|x| x.is_ascii_hexdigit()) => {
            Ok(())
        }
        Some([b'/' | b'b' | b'f' | b'r', ..]) => Ok(()),
        _ => Err(SyntaxError::Json(at)),
    }
}

struct Block([u8x16; 4]);

impl Block {
    /// Past the end it reads zeros, which stop a string as any control character does.
    #[inline]
    fn at(bytes: &[u8], at: usize) -> Self {
        let rest = bytes.get(at..).unwrap_or_default();
        let block: [u8; 64] = rest.first_chunk().copied().unwrap_or_else(|| {
            let mut padded = [0; 64];
            padded[..rest.len()].copy_from_slice(rest);
            padded
        });
        let (lanes, _) = block.as_chunks();
        Self(std::array::from_fn(|index| u8x16::from_array(lanes[index])))
    }

    #[inline]
    fn mask(&self, test: impl Fn(u8x16) -> u8x16) -> u64 {
        self.0.iter().rev().fold(0, |mask, lane| {
            mask << 16 | u64::from(test(*lane).to_bitmask())
        })
    }
}

#[inline]
fn equals(lane: u8x16, byte: u8) -> u8x16 {
    lane.simd_eq(u8x16::splat(byte))
}

#[inline]
fn controls(lane: u8x16) -> u8x16 {
    lane.min(u8x16::splat(0x1f)).simd_eq(lane)
}
