use crate::process::*;

#[test]
fn a_minted_token_lets_one_client_in_under_either_key() {
    let folder = tempfile::tempdir().unwrap();
    let files = ["old.key", "new.key", "signing.key"].map(|name| folder.path().join(name));
    let [old, new, signing] = files.each_ref().map(|file| file.to_str().unwrap());
    let keygen = |words, path| json(words, &[path])["public_key"].as_str().unwrap().to_owned();
    let (server_keys, signer) = (
        [old, new].map(|path| keygen("keygen --out {}", path)),
        keygen("keygen --signing --out {}", signing),
    );
    let echo = Listener::start(
        &format!("echo --key {{}} --key {{}} --signer {signer} --audience game"),
        &[old, new],
    );

    let ping = format!("ping {} --count 1", echo.address);
    let mint = |audience, server_key| {
        let minted = run(
            &format!("token --key {{}} --audience {audience} --player alice --server-key {server_key}"),
            &[signing],
        );
        format!("{ping} --token {}", String::from_utf8(minted.stdout).unwrap().trim())
    };
    for server_key in &server_keys {
        let ping = mint("game", server_key);
        assert_eq!(json(&ping, &[])["received"], 1);
        assert!(failure(&ping, &[]).contains("the token has been used"));
    }
    assert!(failure(&mint("other", &server_keys[0]), &[]).contains("for another audience"));
    assert!(failure(&ping, &[]).contains("only clients with a token"));

    let words = format!("token --key {{}} --audience game --player alice --server-key {}", server_keys[0]);
    let secret = std::fs::read_to_string(signing).unwrap();
    assert!(!failure(&words, &[secret.trim()]).contains(secret.trim()));
    assert!(failure(&words, &[old]).contains("expected a secret signing key"));
    assert!(failure(&format!("{words} --seconds 4000"), &[signing]).contains("from 1 to 3600"));
}
