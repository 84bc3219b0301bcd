//! Adds what a call's SQL does to the call's normal form.

use serde_json::Value as Json;

use super::footprint::Footprint;
use super::inspect;
use crate::tools::Tool;
use crate::tools::call::{Arguments, NormalCall, given};
use crate::tools::value::Gap;

impl NormalCall {
    pub(in crate::tools) fn add_sql(&mut self, tool: &Tool, arguments: Arguments<'_>) {
        let dialect = tool.database.as_ref().map(|database| database.dialect);
        for argument in tool.sql_arguments() {
            let all: &mut Footprint = self.sql.get_or_insert_default();
            match given(argument, arguments) {
                None if arguments.is_none() => all.give_up(Gap::Unrecorded, "it was not recorded"),
                None if argument.optional => {}
                None => all.give_up(Gap::Missing, &format!("the call gives no `{}`", argument.key)),
                Some(json) => {
                    for text in json.as_array().map_or(std::slice::from_ref(&*json), Vec::as_slice) {
                        match text {
                            Json::String(text) => all.extend(inspect(text, dialect)),
                            _ => all.give_up(Gap::Unreadable, "it is not text"),
                        }
                    }
                }
            }
            self.understood &= all.fault.is_none();
        }
    }
}
