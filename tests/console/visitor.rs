//! A client that sends what a browser would, or whatever a test gives it instead.

use std::collections::BTreeMap;

use regex::Regex;
use ureq::http::{HeaderMap, Request};

use crate::service::Server;

#[derive(Clone)]
pub struct Visitor {
    pub url: String,
    pub headers: BTreeMap<&'static str, String>,
}

#[derive(Debug)]
pub struct Page {
    pub status: u16,
    pub headers: HeaderMap,
    pub html: String,
}

/// Where a form is sent, and its fields.
#[derive(Clone)]
pub struct Form(pub String, pub BTreeMap<String, String>);

impl Visitor {
    pub fn new(server: &Server) -> Self {
        Self { url: server.url.clone(), headers: [("origin", server.url.clone())].into() }
    }

    pub fn signed_in(server: &Server, token: &str) -> Self {
        let page = Self::new(server).sign_in(token);
        Self::new(server).with("cookie", page.header("set-cookie").split(';').next().unwrap())
    }

    pub fn approver(server: &Server) -> Self {
        Self::signed_in(server, &server.client("approver").token)
    }

    pub fn sign_in(&self, token: &str) -> Page {
        self.send(&Form("/sign-in".to_owned(), BTreeMap::new()).with("token", token))
    }

    /// An empty value takes the header away.
    pub fn with(&self, name: &'static str, value: &str) -> Self {
        let mut visitor = self.clone();
        visitor.headers.insert(name, value.to_owned());
        visitor.headers.retain(|_, value| !value.is_empty());
        visitor
    }

    pub fn get(&self, path: &str) -> Page {
        self.request("GET", path, String::new())
    }

    pub fn send(&self, Form(path, fields): &Form) -> Page {
        self.request(
            "POST",
            path,
            url::form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish(),
        )
    }

    /// Sends the form of that page whose address ends so, which must succeed.
    #[track_caller]
    pub fn submit(&self, page: &str, ending: &str) {
        let answer = self.send(&self.get(page).form(ending));
        assert_eq!(answer.status, 303, "{}", answer.words());
    }

    fn request(&self, method: &str, path: &str, body: String) -> Page {
        let config = ureq::Agent::config_builder().http_status_as_error(false).max_redirects(0).proxy(None);
        let request = Request::builder().method(method).uri(format!("{}{path}", self.url));
        let request =
            self.headers.iter().fold(request, |request, (name, value)| request.header(*name, value));
        let answer = ureq::Agent::from(config.build()).run(request.body(body).unwrap()).unwrap();
        let (head, mut body) = answer.into_parts();
        Page { status: head.status.as_u16(), headers: head.headers, html: body.read_to_string().unwrap() }
    }
}

impl Page {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    /// The first address that begins so.
    pub fn link(&self, start: &str) -> String {
        let (_, rest) = self.html.split_once(&format!("href=\"{start}")).unwrap();
        format!("{start}{}", rest.split('"').next().unwrap()).replace("&#38;", "&")
    }

    /// Without its tags.
    pub fn words(&self) -> String {
        let text = Regex::new("<[^>]*>").unwrap().replace_all(&self.html, "").replace("&#39;", "'");
        Vec::from_iter(text.split_whitespace()).join(" ")
    }

    #[track_caller]
    pub fn says(&self, status: u16, words: &str) {
        assert!(self.status == status && self.words().contains(words), "{}: {}", self.status, self.words());
    }

    /// The one whose address ends so, with its hidden fields and the usual time window.
    #[track_caller]
    pub fn form(&self, ending: &str) -> Form {
        let form = Regex::new(&format!(r#"(?s)action="([^"]*{ending})[^"]*">(.*?)</form>"#)).unwrap();
        let Some(form) = form.captures(&self.html) else { panic!("no {ending} in {}", self.words()) };
        let field = Regex::new(r#"type="hidden" name="(\w+)" value="([^"]*)""#).unwrap();
        let fields = field.captures_iter(&form[2]).map(|field| (field[1].to_owned(), field[2].to_owned()));
        Form(form[1].to_owned(), fields.collect()).with("window", "3600")
    }
}

impl Form {
    pub fn with(&self, name: &str, value: &str) -> Self {
        let mut form = self.clone();
        form.1.insert(name.to_owned(), value.to_owned());
        form
    }
}
