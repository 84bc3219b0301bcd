//! GitHub's `gh`. A query contacts `gh:read`, work on a pull request or an issue contacts its
//! repository, and any other act has a name of its own, such as `gh:gist-create`.

use super::super::options::{Options, Order};
use super::super::shell::GH_LOGIN;
use super::super::word::{self, is_among};
use super::{Family, Run, git};

pub(super) const PROGRAMS: &[Family] = &[("gh", gh)];

const QUERIES: &str = "view list status diff checks watch checkout download clone item-list field-list";
const DISCUSSION: &str = "create comment edit review ready close reopen";
const DISCUSSION_ENDPOINTS: &str = "comments replies reactions reviews labels assignees requested_reviewers";

fn gh(run: &mut Run<'_>) {
    run.opaque();
    run.has_fetched = true;
    // An option before the action could take that for its value. The row for `gh` alone leaves such a one unknown.
    let outer = Options::leading(run.arguments, "-R --repo");
    let inner = Options::leading(outer.operands_from(1), "-R --repo");
    let row = match (outer.operand(0), outer.has_only(&["-R --repo"]) && inner.has_only(&["-R --repo"])) {
        ("api", _) => "gh api".to_owned(),
        (group, true) => format!("gh {group} {}", inner.operand(0)),
        (_, false) => "gh".to_owned(),
    };
    let options = run.options_in(run.arguments, &row, Order::Anywhere);
    let (group, action) = (options.operand(0), options.operand(1));
    if is_among(group, "api workflow") {
        run.read(options.values("-F --field").filter_map(|field| Some(field.split_once("=@")?.1)));
    }
    options.values("--hostname").for_each(|host| run.contact_name(host));
    match (group, action) {
        ("" | "version" | "help", _) => {}
        ("api", _) => api(run, &options),
        ("auth", "token" | "status") if action == "token" || options.has("-t --show-token") => {
            run.read([GH_LOGIN]);
        }
        _ if is_among(group, "search status") || is_among(action, QUERIES) => query(run, &options),
        ("pr" | "issue", _) if is_among(action, DISCUSSION) => {
            let is_place = |target: &&String| target.contains("://") || !word::is_literal(target);
            let targets = options.operands_from(2).iter().filter(is_place);
            let places: Vec<_> = targets.chain(options.values("-R --repo")).collect();
            places.iter().for_each(|repository| contact_repository(run, repository));
            if places.is_empty() {
                run.contact_name(git::DEFAULT_REMOTE);
            }
        }
        _ => {
            run.mentioned(options.operands_from(2));
            options.values("-R --repo").for_each(|repository| contact_repository(run, repository));
            run.contact_service(&format!("{group}-{action}"));
        }
    }
}

fn query(run: &mut Run<'_>, options: &Options) {
    run.contact_service("read");
    let is_elsewhere = |place: &&String| match place.split_once("://") {
        Some((_, rest)) => !rest.starts_with("github.com/"),
        None => {
            place.matches('/').count() == 2
                && place.split('/').next().is_some_and(|host| host.contains('.') && host != "github.com")
        }
    };
    for place in
        options.operands_from(2).iter().take(1).chain(options.values("-R --repo")).filter(is_elsewhere)
    {
        run.contact_url(place);
    }
    match options.operand(1) {
        "clone" => git::clone_into(run, options.operand(2), options.operands.get(3)),
        "download" => {
            run.fill(options.values("-D --dir").last().map_or(".", String::as_str));
            run.write(options.values("-O --output"));
        }
        _ => {}
    }
}

fn api(run: &mut Run<'_>, options: &Options) {
    let path = options.operand(1);
    let is_query = match options.values("-X --method").last() {
        Some(method) => method.eq_ignore_ascii_case("get"),
        None if path == "graphql" => {
            !options.has("--input")
                && !run
                    .arguments
                    .iter()
                    .any(|word| word.contains("mutation") || word.contains("=@") || !word::is_literal(word))
        }
        None => !options.has("-f -F --field --raw-field --input"),
    };
    if path.contains("://") || path.starts_with([word::COMPUTED, word::FETCHED]) {
        run.contact_url(path);
    }
    let deletes = options.values("-X --method").any(|method| method.eq_ignore_ascii_case("delete"));
    match discussed_repository(path) {
        _ if is_query => run.contact_service("read"),
        _ if deletes || options.values("-X --method").any(|method| !word::is_literal(method)) => {
            run.operate("api-delete");
            run.contact_service("api-delete");
        }
        Some("{owner}/{repo}" | ":owner/:repo") => run.contact_name(git::DEFAULT_REMOTE),
        Some(repository) => contact_repository(run, repository),
        None => run.contact_service("api-write"),
    }
}

/// The repository of an endpoint by which issues and pull requests are opened, edited, reviewed or commented on.
fn discussed_repository(path: &str) -> Option<&str> {
    let path = path.trim_start_matches('/').strip_prefix("repos/")?;
    let (repository, rest) = path.split_at(path.match_indices('/').nth(1)?.0);
    let is_number = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    let mut parts = rest[1..].split('/');
    let is_discussion = is_among(parts.next()?, "issues pulls")
        && parts.all(|part| is_number(part) || is_among(part, DISCUSSION_ENDPOINTS));
    let is_plain =
        |name: &str| name != ".." && name.chars().all(|own| own.is_alphanumeric() || "._-{}:".contains(own));
    (is_discussion && repository.split('/').all(is_plain)).then_some(repository)
}

fn contact_repository(run: &mut Run<'_>, repository: &str) {
    match repository.matches('/').count() {
        1 => run.contact_url(&format!("https://github.com/{repository}")),
        _ => run.contact_url(repository),
    }
}
