//! `trunkline schema`.

use super::{Outcome, terminal};
use crate::config::Config;

pub(super) fn run() -> Outcome {
    Ok(terminal::print_json(&Config::json_schema())?)
}
