//! An `sshd` of the test's own, on loopback, which lets in one key.

use std::net::{TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::*;

pub struct SshServer {
    port: u16,
    is_done: Arc<AtomicBool>,
}

/// The path of a new private key.
pub fn new_key(world: &World, name: &str) -> String {
    let path = world.folder().join(name).display().to_string();
    Finished::of(clean_command("ssh-keygen", world.folder()).args(["-q", "-t", "ed25519", "-N", "", "-f", &path])).ok();
    path
}

impl SshServer {
    /// The worker's git is set to use the key, and nothing of the developer's own SSH settings.
    pub fn start(world: &World) -> Self {
        let (host, user, folder) = (new_key(world, "host"), new_key(world, "login"), world.folder().to_owned());
        let settings = format!(
            "HostKey {host}\nAuthorizedKeysFile {user}.pub\nStrictModes no\nAuthenticationMethods publickey\n\
             PermitUserRC no\nSetEnv HOME={}\n",
            folder.display()
        );
        std::fs::write(folder.join("sshd_config"), settings).unwrap();
        let client = format!(
            "ssh -F /dev/null -i {user} -o IdentitiesOnly=yes -o BatchMode=yes -o StrictHostKeyChecking=accept-new \
             -o UserKnownHostsFile={user}.hosts"
        );
        configure(world, &[("core.sshCommand", &client)]);
        // Only root's sshd needs it.
        let _ = std::fs::create_dir_all("/run/sshd");

        let (listener, is_done) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(AtomicBool::new(false)));
        let server = Self { port: listener.local_addr().unwrap().port(), is_done: Arc::clone(&is_done) };
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten().take_while(|_| !is_done.load(Ordering::SeqCst)) {
                let (mut sshd, socket) = (clean_command("/usr/sbin/sshd", &folder), OwnedFd::from(socket));
                sshd.args(["-i", "-e", "-f"]).arg(folder.join("sshd_config"));
                sshd.stdin(socket.try_clone().unwrap()).stdout(socket);
                std::thread::spawn(move || eprint!("{}", Finished::of(&mut sshd).stderr));
            }
        });
        server
    }

    pub fn address(&self, repo: &Repo) -> String {
        format!("ssh://127.0.0.1:{}{}", self.port, repo.address())
    }
}

impl Drop for SshServer {
    fn drop(&mut self) {
        self.is_done.store(true, Ordering::SeqCst);
        let _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}
