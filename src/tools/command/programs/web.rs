//! `curl` and `wget`. An option that is not listed here could send the request elsewhere.

use super::super::options::Options;
use super::super::word::{self, ANY, Word};
use super::{Family, Run};

pub(super) const PROGRAMS: &[Family] = &[("curl", curl), ("wget", wget)];

const CURL_SWITCHES: &str = "-s -S -f -L -i -v -I -G -k -O -J -N -g -q -4 -6 -# -V --silent --show-error --fail \
    --fail-with-body --location --include --head --get --verbose --insecure --compressed --remote-name --globoff \
    --remote-header-name --create-dirs --progress-bar --no-progress-meter --no-buffer --tlsv1.2 --http1.1 --http2 \
    --retry-connrefused --retry-all-errors --version";
const CURL_PLAIN: &str = "-X -A -u -m -e -r -C --request --user-agent --user --max-time --connect-timeout --retry \
    --retry-delay --referer --range --data-raw --form-string --proto --max-redirs --url --output-dir";
/// Their values name a file after an `@` or a `<`.
const CURL_DATA: &str = "-d -H -w --data --data-binary --data-ascii --json --header --write-out";
const CURL_FORMS: &str = "-F --form --data-urlencode";
const CURL_READS: &str = "-T -b --upload-file --cookie --cacert";
const CURL_WRITES: &str = "-o -D -c --output --dump-header --cookie-jar";
/// With no other options that take a value, it sends nothing but the address.
const CURL_FETCHING: &str = "-X -H -m -o -D -w --request --header --max-time --connect-timeout --retry --retry-delay \
    --max-redirs --proto --url --output --output-dir --dump-header --write-out";

fn curl(run: &mut Run<'_>) {
    let valued = [CURL_PLAIN, CURL_DATA, CURL_FORMS, CURL_READS, CURL_WRITES].join(" ");
    let options = Options::parse(run.arguments, &valued);
    let urls: Vec<&Word> = options.operands.iter().chain(options.values("--url")).collect();
    let is_fetch = options.has_only(&[CURL_SWITCHES, CURL_FETCHING])
        && options.values("-X --request").all(|method| word::is_among(method, "GET HEAD"))
        && options.values("-H --header").all(|header| is_plain_header(header));
    run.fetch_if(is_fetch, |run| request(run, &options, &urls, &[CURL_SWITCHES, &valued]));
    run.shell.seen.hazards.prints_variables |= options.has("-v --verbose")
        || options
            .values("-w --write-out")
            .any(|format| word::is_computed(format) || format.contains("url") || format.contains("json"));
    for value in options.values(CURL_DATA) {
        run.read(
            value.strip_prefix('@').or(value.starts_with([word::COMPUTED, word::FETCHED]).then_some(value)),
        );
        if value.contains("%output{") {
            run.shell.give_up();
        }
    }
    for value in options.values(CURL_FORMS) {
        match value.split_once(['@', '<']) {
            Some((_, files)) => run.read(files.split([';', ',']).map(|file| file.trim_matches('"'))),
            None => run.read(word::is_computed(value).then_some(value)),
        }
    }
    // curl expands `{a,b}` and `[1-9]` itself.
    run.read(
        options
            .values(CURL_READS)
            .map(|file| if file.contains(['{', '[']) { word::computed() } else { file.clone() }),
    );
    run.inside(options.values("--output-dir"), |run| {
        run.write(options.values(CURL_WRITES));
        if options.has("-O --remote-name") {
            run.write(urls.iter().map(|url| saved_name(url, options.has("-J --remote-header-name"))));
        }
    });
}

const WGET_SWITCHES: &str = "-q -c -v -n -S -N -4 -6 -V --quiet --continue --no-verbose --no-clobber --spider \
    --server-response --show-progress --no-check-certificate --https-only --content-disposition --version";
const WGET_VALUED: &str = "-O -P -o -T -t -U --output-document --directory-prefix --output-file --timeout --tries \
    --user-agent --header --method --post-data --body-data --post-file --body-file --user --password --progress";

fn wget(run: &mut Run<'_>) {
    let options = Options::parse(run.arguments, WGET_VALUED);
    let is_fetch =
        options.has_only(&[WGET_SWITCHES, "-O -P -T -t --output-document --directory-prefix --timeout"]);
    let urls = Vec::from_iter(&options.operands);
    run.fetch_if(is_fetch, |run| request(run, &options, &urls, &[WGET_SWITCHES, WGET_VALUED]));
    run.read(options.values("--post-file --body-file"));
    run.write(options.values("-O -o --output-document --output-file"));
    if !options.has("-O --output-document --spider") {
        run.inside(options.values("-P --directory-prefix"), |run| {
            run.write(
                options.operands.iter().map(|url| saved_name(url, options.has("--content-disposition"))),
            );
        });
    }
}

fn is_plain_header(header: &str) -> bool {
    let name = header.split(':').next().unwrap_or(header).to_ascii_lowercase();
    word::is_literal(header)
        && !header.contains(['\r', '\n'])
        && word::is_among(&name, "accept content-type user-agent")
}

fn request(run: &mut Run<'_>, options: &Options, urls: &[&Word], known: &[&str]) {
    run.has_fetched = true;
    run.record_options(run.program, options);
    if !options.has_only(known) {
        run.shell.give_up();
        return run.shell.contact_anything();
    }
    for url in urls {
        let is_expanded = url.contains(['{', '[']) && !url.contains("://[::1]");
        match url.get(..5).filter(|scheme| scheme.eq_ignore_ascii_case("file:")) {
            Some(_) if url.contains(['%', '{', '[']) || options.has(CURL_READS) => run.shell.give_up(),
            Some(_) => run.read([&url[5..]]),
            None if is_expanded => run.shell.contact_anything(),
            None => run.contact_url(&unglobbed(url)),
        }
    }
}

/// An unquoted `?` in a URL matches no file, and so stays as it is.
fn unglobbed(url: &str) -> Word {
    match url.split_once("://").map_or(url, |(_, rest)| rest).split_once('/') {
        Some((host, path)) if word::is_literal(host) && path.matches(word::STAR).count() == 1 => {
            url.replace(word::STAR, "?")
        }
        _ => url.to_owned(),
    }
}

fn saved_name(url: &str, is_servers_choice: bool) -> Word {
    if is_servers_choice || url.contains(['%', '{', '[']) {
        return ANY.into();
    }
    let path = url.split(['?', '#', word::STAR]).next().unwrap_or(url);
    if word::is_computed(path) { word::computed() } else { word::file_name(path).to_owned() }
}

/// A repository that is named without a scheme: `git@host.example:a/b.git`, or `github:a/b` as package managers have it.
pub(super) fn repository_in(argument: &str) -> Option<&str> {
    let argument = argument.rsplit(['=', '+', ' ']).next()?;
    let (place, path) = argument.split_once(':')?;
    let (user, host) = place.rsplit_once('@').map_or((None, place), |(user, host)| (Some(user), host));
    let is_domain = !host.contains('/')
        && host
            .rsplit_once('.')
            .is_some_and(|(_, top)| top.len() > 1 && top.chars().all(char::is_alphabetic));
    let is_remote = is_domain && (user.is_some() || path.contains(".git"));
    (is_remote || word::is_among(host, "github gitlab bitbucket gist")).then_some(argument)
}
