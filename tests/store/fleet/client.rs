//! A client that asks any instance, and asks again under the same key until it has an answer.

use std::collections::HashMap;
use std::io::BufReader;
use std::net::TcpStream;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::Fleet;
use super::wire::{PATIENCE, connect, exchange};

pub struct Client<'a> {
    pub fleet: &'a Fleet,
    connections: HashMap<String, BufReader<TcpStream>>,
    random: fastrand::Rng,
    pub retries: usize,
}

impl<'a> Client<'a> {
    pub fn new(fleet: &'a Fleet, seed: u64) -> Self {
        let random = fastrand::Rng::with_seed(seed);
        Self { fleet, connections: HashMap::new(), random, retries: 0 }
    }

    pub fn new_key(&mut self) -> String {
        self.random.u128(..).to_string()
    }

    #[track_caller]
    pub fn get(&mut self, path: &str) -> Value {
        self.ask(&self.fleet.agent, &format!("GET {path}"), "").unwrap()
    }

    #[track_caller]
    pub fn post(&mut self, path: &str, body: &str) -> Value {
        self.ask(&self.fleet.agent, &format!("POST {path}"), body).unwrap()
    }

    /// The error is a refusal.
    pub fn ask(&mut self, token: &str, request: &str, body: &str) -> Result<Value, String> {
        let (key, start) = (self.new_key(), Instant::now());
        loop {
            if let Some(answer) = self.attempt(token, request, &key, body) {
                return answer;
            }
            assert!(start.elapsed() < PATIENCE, "{request} was never answered");
            std::thread::sleep(Duration::from_millis(self.random.u64(20..200)));
        }
    }

    /// None if it should be asked again.
    pub fn attempt(
        &mut self,
        token: &str,
        request: &str,
        key: &str,
        body: &str,
    ) -> Option<Result<Value, String>> {
        let url = self.random.choice(self.fleet.addresses.read().unwrap().iter()).unwrap().clone();
        let headers = format!("Authorization: Bearer {token}\r\nIdempotency-Key: {key}");
        let exchanged =
            self.connections.remove(&url).map_or_else(|| connect(&url), Ok).and_then(|mut connection| {
                let answer = exchange(&mut connection, request, &headers, body)?;
                self.connections.insert(url, connection);
                Ok(answer)
            });
        match exchanged {
            Ok((200 | 201, text)) => Some(Ok(serde_json::from_str(&text).unwrap())),
            Ok((status, text)) if status != 503 && !text.contains(r#""error":"busy""#) => {
                Some(Err(format!("{request}: {status} {text}")))
            }
            _ => {
                self.retries += 1;
                None
            }
        }
    }
}
