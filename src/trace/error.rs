//! The error for a file that cannot be read as a trace.

/// Why a file could not be read as a trace.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TraceError {
    /// There is nothing in it.
    #[error("the file is empty")]
    Empty,
    /// It is not text.
    #[error("{0}")]
    Encoding(String),
    /// It is JSON, but in no format that Tidegate reads.
    #[error(
        "line 1: this is not a trace: expected Tidegate's JSON Lines, the messages of a model API or a framework, a session of Claude Code, Codex, Gemini CLI or Copilot CLI, spans of OpenTelemetry, LangSmith, Langfuse or the OpenAI Agents SDK, or an ATIF, AgentDojo or τ-bench run"
    )]
    Unrecognised,
    /// It holds this many traces, where one was expected.
    #[error("the file holds {0} traces, but one is needed here")]
    Several(usize),
    /// Something is wrong at one place.
    #[error("{place}: {problem}")]
    Malformed {
        /// A line, or a path such as `messages[3].tool_calls[0]`.
        place: String,
        /// What is wrong there.
        problem: String,
    },
}

impl TraceError {
    /// `lines_before` is the number of lines above the text that was parsed.
    pub(super) fn json(error: &serde_json::Error, lines_before: usize) -> Self {
        let message = error.to_string();
        let problem = match message.rsplit_once(" at line ").map_or(&*message, |(problem, _)| problem) {
            _ if error.is_eof() => "the JSON is cut off here".to_owned(),
            "recursion limit exceeded" => "the JSON nests more than 128 deep".to_owned(),
            problem => format!("not valid JSON: {problem}"),
        };
        Self::Malformed {
            place: format!("line {}, column {}", lines_before + error.line(), error.column()),
            problem,
        }
    }
}
