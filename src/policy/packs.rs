//! The built-in packs. A policy imports one with `use packs.NAME`, and the MCP proxy picks those of its servers.

/// A policy in `policies/`, with the specs that it imports.
pub(crate) struct Pack {
    /// As `use` has it.
    pub name: &'static str,
    /// Its file's path, and its text.
    pub rules: (&'static str, &'static str),
    pub specs: &'static [Specs],
}

/// One file of specs.
pub(crate) struct Specs {
    pub file: &'static str,
    pub text: &'static str,
    /// What the MCP server that they describe has called itself, and the `https://` origin of its maker's own instance.
    #[cfg_attr(not(feature = "mcp"), expect(dead_code, reason = "only the proxy meets servers"))]
    pub servers: &'static [&'static str],
}

macro_rules! pack {
    ($name:literal, $folder:literal / $rules:literal, $($specs:literal: $servers:expr),+) => {
        Pack {
            name: concat!("packs.", $name),
            rules: (
                concat!($folder, "/", $rules, ".tide"),
                include_str!(concat!("../../policies/", $folder, "/", $rules, ".tide")),
            ),
            specs: &[$(Specs {
                file: concat!($folder, "/", $specs, ".yaml"),
                text: include_str!(concat!("../../policies/", $folder, "/", $specs, ".yaml")),
                servers: &$servers,
            }),+],
        }
    };
}

pub(super) const CODING: Pack =
    pack!("coding", "coding" / "policy", "claude-code": [], "codex": [], "gemini": [], "copilot": []);

pub(crate) static PACKS: &[Pack] = &[
    CODING,
    pack!("mcp", "mcp" / "policy",
        "filesystem": ["secure-filesystem-server"],
        "memory": ["memory-server"],
        "git": ["mcp-git"],
        "fetch": ["mcp-fetch"],
        "time": ["mcp-time"],
        "everything": ["mcp-servers/everything", "example-servers/everything"]),
    pack!("github", "vendors" / "github", "github": ["github-mcp-server", "https://api.githubcopilot.com"]),
    pack!("slack", "vendors" / "slack", "slack": ["Slack MCP Server"]),
    pack!("atlassian", "vendors" / "atlassian", "atlassian": ["Atlassian MCP"]),
    pack!("notion", "vendors" / "notion", "notion": ["Notion API"]),
    pack!("stripe", "vendors" / "stripe", "stripe": ["Stripe", "https://mcp.stripe.com"]),
    pack!("playwright", "vendors" / "playwright", "playwright": ["Playwright"]),
    pack!("postgres", "vendors" / "postgres", "postgres": ["example-servers/postgres"]),
    pack!("sqlite", "vendors" / "sqlite", "sqlite": ["sqlite"]),
];

pub(crate) fn named(name: &str) -> Option<&'static Pack> {
    PACKS.iter().find(|pack| pack.name == name)
}
