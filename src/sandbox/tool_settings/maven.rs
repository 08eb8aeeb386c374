//! Maven's settings: the user's mirrors and repositories, and the sandbox's proxy, since the JVM reads no proxy variable.

use anyhow::Result;
use roxmltree::{Document, Node};

use super::IsPassed;
use crate::sandbox::network::PROXY;

pub(super) fn settings(text: &str, is_passed: IsPassed) -> Result<String> {
    let document = Document::parse(if text.trim().is_empty() { "<settings/>" } else { text })?;
    let is_reference = |node: Node| {
        let name = node.text().and_then(|it| it.trim().strip_prefix("${env.")?.strip_suffix('}'));
        node.tag_name().name() == "password" && name.is_some_and(is_passed)
    };
    let is_kept =
        |node: Node| match (node.parent_element().map_or("", |it| it.tag_name().name()), node.tag_name().name()) {
            ("settings", name) => {
                matches!(name, "mirrors" | "profiles" | "activeProfiles" | "pluginGroups" | "servers")
            }
            ("profile", name) => name != "properties",
            ("servers", _) => node.children().any(is_reference),
            ("server", name) => matches!(name, "id" | "username" | "password"),
            _ => true,
        };
    let (host, port) = (PROXY.ip(), PROXY.port());
    let proxy = |scheme| {
        format!("<proxy><id>{scheme}</id><protocol>{scheme}</protocol><host>{host}</host><port>{port}</port></proxy>\n")
    };
    let (kept, proxies) = (contents(document.root_element(), &is_kept), ["http", "https"].map(proxy).concat());
    Ok(format!("<settings>\n{kept}<proxies>\n{proxies}</proxies>\n</settings>\n"))
}

/// Elements and their text. Comments go, since old passwords are often left in them.
fn contents(parent: Node, is_kept: &dyn Fn(Node) -> bool) -> String {
    let written = |node: Node| match node.tag_name().name() {
        _ if node.is_text() => node.text().unwrap_or_default().trim().replace('&', "&amp;").replace('<', "&lt;"),
        name if node.is_element() && is_kept(node) => format!("<{name}>{}</{name}>\n", contents(node, is_kept)),
        _ => String::new(),
    };
    parent.children().map(written).collect()
}
