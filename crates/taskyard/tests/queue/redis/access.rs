//! Passwords, users, TLS, databases and prefixes.

use std::fs;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use redis_servers::Server;
use taskyard::{ErrorKind, Queue, Service, TaskError, task};

use super::{assert_refused, assert_works, raw};
use crate::support::PATIENCE;

#[test]
fn a_password_is_sent_and_never_shown() {
    let server = Server::start("appendonly yes\nrequirepass my/secret");
    let url = |login| format!("redis://{login}127.0.0.1:{}", server.port());
    assert_works(&url(":my%2Fsecret@"));
    assert_refused(&url(":wrong-secret@"), ErrorKind::Config, "user name or password");
    assert_refused(&url(""), ErrorKind::Config, "asks for a password");
    let shown = format!("{:?}", Queue::open(url(":my%2Fsecret@")).unwrap());
    assert_eq!(shown, format!("Queue({:?})", url("")));
}

#[task]
fn enqueue_another() -> Result<u64, TaskError> {
    Ok(Queue::current()?.enqueue(raw(1))?.into())
}

/// The rights are those in docs/redis.md.
#[test]
fn a_user_needs_only_the_store_and_so_do_its_workers() {
    let rights = "+@read +@write +@scripting +@connection -@dangerous +info +time";
    let server = Server::start(&format!(
        "appendonly yes\nuser default off\nuser app on >secret ~{{jobs}}:* {rights}"
    ));
    let url = |prefix| format!("redis://app:secret@127.0.0.1:{}/2?prefix={prefix}", server.port());
    let queue = Queue::open(url("jobs")).unwrap();
    let _service = Service::builder(&queue).concurrency(1).retries(0).start().unwrap();
    let id = queue.enqueue(enqueue_another::job()).unwrap();
    let other: u64 = queue.wait_timeout(id, PATIENCE).unwrap().unwrap().unwrap();
    assert_eq!(queue.job(other.into()).unwrap().unwrap().task, "raw");
    assert_refused(&url("other"), ErrorKind::Config, "NOPERM");
}

#[test]
fn prefixes_and_databases_keep_stores_apart() {
    let server = Server::durable();
    let urls = ["", "/1", "?prefix=a", "?prefix=a:b"].map(|tail| server.url() + tail);
    for url in &urls {
        assert_eq!(Queue::open_existing(url).unwrap_err().kind(), ErrorKind::NotFound);
        assert_works(url);
    }
    for url in &urls {
        assert_eq!(Queue::open_existing(url).unwrap().counts().unwrap().ready, 1);
    }
}

fn authority(name: &str) -> CertifiedIssuer<'static, KeyPair> {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, name);
    CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
}

#[test]
fn tls_verifies_the_server_and_can_identify_the_client() {
    let directory = tempfile::tempdir().unwrap();
    let save = |name, pem: String| {
        let path = directory.path().join(name);
        fs::write(&path, pem).unwrap();
        path.display().to_string()
    };
    let (issuer, key) = (authority("ours"), KeyPair::generate().unwrap());
    let cert =
        CertificateParams::new(["127.0.0.1".into()]).unwrap().signed_by(&key, &issuer).unwrap();
    let (ca, other_ca) =
        (save("ca.pem", issuer.pem()), save("other.pem", authority("other").pem()));
    let (cert, key) = (save("cert.pem", cert.pem()), save("key.pem", key.serialize_pem()));
    let server = Server::start(&format!(
        "appendonly yes\ntls-port SPARE_PORT\ntls-cert-file {cert}\ntls-key-file {key}\n\
         tls-ca-cert-file {ca}\ntls-auth-clients no"
    ));
    let url =
        |host, options: &str| format!("rediss://{host}:{}?{options}", server.setting("tls-port"));

    assert_works(&url("127.0.0.1", &format!("ca={ca}")));
    assert_refused(&url("127.0.0.1", ""), ErrorKind::Config, "certificate");
    assert_refused(&url("127.0.0.1", &format!("ca={other_ca}")), ErrorKind::Config, "certificate");
    assert_refused(&url("localhost", &format!("ca={ca}")), ErrorKind::Config, "certificate");
    assert_refused(&url("127.0.0.1", "ca=absent.pem"), ErrorKind::Config, "absent.pem");

    server.ask::<()>("CONFIG SET tls-auth-clients yes");
    assert!(Queue::open(url("127.0.0.1", &format!("ca={ca}"))).is_err());
    assert_works(&url("127.0.0.1", &format!("ca={ca}&cert={cert}&key={key}")));
}
