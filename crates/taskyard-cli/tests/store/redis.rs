//! What takes a store on another machine: outages and passwords.

use redis_servers::Server;

use crate::api::get;
use crate::support::wait_until;
use crate::yard::Yard;

#[test]
fn health_fails_while_the_store_is_away_and_no_password_is_told() {
    let mut server = Server::durable();
    let () = server.ask("ACL SETUSER app on >hunter2 ~* &* +@all");
    let url = server.url().replace("://", "://app:hunter2@");
    let yard = Yard::at(url.clone());
    let (_service, port) = yard.listen("tasks: { t: { command: ['true'] } }", "");
    assert_eq!(get(port, "/health").0, 200);
    let wrong = yard.run(&format!("queues --store {}", url.replace("hunter2", "hunter22")));

    server.kill();
    let (status, body) = get(port, "/health");
    assert_eq!(status, 503);
    wait_until("the outage is logged", || yard.elsewhere.read("stderr").contains("ERROR"));
    let (unreachable, help) = (yard.run("queues"), yard.run("serve --help"));
    assert_eq!([wrong.code, unreachable.code], [Some(1); 2]);
    for text in [body, yard.elsewhere.read("stderr"), wrong.stderr, unreachable.stderr, help.stdout]
    {
        assert!(!text.contains("hunter2"), "{text}");
    }
}
