//! What promotion keeps besides content: ACLs, extended attributes, owners, hard links and times.

use std::collections::BTreeSet;

use rustix::fs::XattrFlags;

use super::*;
use crate::workspace::metadata::Attributes;
use crate::workspace::node::Time;

const ACCESS: &str = "system.posix_acl_access";
const DEFAULT: &str = "system.posix_acl_default";

/// Lets everyone in but one group, which does not exist in the sandbox.
fn deny(site: &Site, path: &str, acl: &str, group: u32) {
    let entries = [(0x01, 7, !0), (0x04, 5, !0), (0x08, 0, group), (0x10, 7, !0), (0x20, 5, !0)];
    let bytes = entries.map(|(tag, allowed, id)| [[tag, 0, allowed, 0], id.to_le_bytes()].concat()).concat();
    set(site, path, acl, &[&[2, 0, 0, 0], &bytes[..]].concat());
}

fn set(site: &Site, path: &str, name: &str, value: &[u8]) {
    rustix::fs::setxattr(site.root.join(path), name, value, XattrFlags::empty()).unwrap();
}

fn attributes(site: &Site, path: &str) -> Attributes {
    Attributes::of(&site.root.join(path)).unwrap()
}

fn furnished() -> Site {
    let site = Site::new(&[
        ("acl", "1\n"),
        ("one", "2\n"),
        ("plain", "3\n"),
        ("d/in/acl", "4\n"),
        ("shared/old", "5\n"),
    ]);
    for path in ["acl", "d", "d/in", "d/in/acl"] {
        deny(&site, path, ACCESS, 4_321);
        set(&site, path, "user.note", path.as_bytes());
    }
    deny(&site, "shared", DEFAULT, 4_322);
    site.directly("ln one d/two; ln one ../outside; find . -exec touch -d 2001-02-03 {} +");
    assert_eq!(attributes(&site, "acl").describe(ACCESS), "group::r-x,group:4321:---");
    site
}

/// Each path with its attributes, its other names, and its time unless the clock gave that.
fn described(site: &Site) -> BTreeMap<String, (Item, Attributes, BTreeSet<String>, Option<Time>)> {
    let mut items = BTreeMap::from_iter(site.names().into_iter().zip(site.snapshot().into_values()));
    items.insert("../outside".to_owned(), Item::File(0, site.text("../outside")));
    let describe = |(path, item): (&String, &Item)| {
        let Stat { inode, modified, .. } = site.stat(path);
        let names = items.keys().filter(|other| site.stat(other).inode == inode).cloned().collect();
        (
            path.clone(),
            (
                item.clone(),
                attributes(site, path),
                names,
                Some(modified).filter(|time| time.0 < 1_500_000_000),
            ),
        )
    };
    items.iter().map(describe).collect()
}

#[test]
fn a_commit_leaves_what_running_the_commands_directly_would() {
    let cases: [&[&str]; 21] = [
        &["echo more >> acl; echo more >> d/in/acl"],
        &["echo more >> acl", "chmod 640 acl", "mv acl moved"],
        &["mkdir n; mv acl n/other"],
        &["mv d e"],
        &["mv d e; touch e/in/new"],
        &["echo new > shared/new; mkdir shared/sub; echo new > shared/sub/new; echo more >> shared/old"],
        &["mkdir shared/sub", "echo new > shared/sub/new"],
        &["cp --preserve=xattr --attributes-only acl plain; cp plain shared/copy"],
        &["echo more >> one"],
        &["echo more >> one", "cat d/two > copy; echo again >> d/two"],
        &["sed -i s/2/two/ one"],
        &["cp -p one tmp; mv tmp one"],
        &["echo more >> one; rm d/two"],
        &["chmod 600 one; touch -d 2003-04-05 d/two; touch -d 2003-04-05 one"],
        &["mv one moved; echo more >> moved"],
        &["ln one three; ln plain twin; echo more >> twin"],
        &["echo new > new; ln new twin", "echo more >> twin"],
        &["ln -f one plain"],
        &["mv one tmp; mv plain one; mv tmp plain"],
        &["touch plain d; touch -d 2002-03-04 acl shared; cp -p plain copy"],
        &["printf '3\\n' > plain; mkdir n; touch n/x; touch -d 2002-03-04 n n/x"],
    ];
    for backend in BACKENDS {
        for commands in cases {
            let (site, direct) = (furnished(), furnished());
            let mut shadow = site.shadow_on(backend);
            for command in commands {
                assert_eq!(sh(&mut shadow, command).objection, None);
                direct.directly(command);
            }
            let (plan, _lock) = plan(&shadow).unwrap();
            plan.prepare(&shadow.store.folder).unwrap();
            // The second time is a recovery.
            for _ in 0..2 {
                plan.apply().unwrap();
                assert_eq!(described(&site), described(&direct), "{backend:?}: {commands:?}");
            }
        }
    }
}

#[test]
fn so_does_a_commit_of_file_tools() {
    let (site, direct) = (furnished(), furnished());
    let mut shadow = site.shadow();
    assert_eq!(names(shadow.write(Path::new("one"), b"new").unwrap().unwrap()), ["d/two"]);
    ["acl", "shared/new", "shared/sub/new"].iter().for_each(|path| write(&mut shadow, path, "new"));
    assert_eq!(read(&mut shadow, "d/two"), "new");
    commit(&shadow).unwrap();
    direct.directly("mkdir shared/sub; printf new | tee one acl shared/new > shared/sub/new");
    assert_eq!(described(&site), described(&direct));
}

#[test]
fn a_file_that_takes_anothers_place_keeps_its_acl_and_what_others_set_meanwhile() {
    for backend in BACKENDS {
        let site = furnished();
        let mut shadow = site.shadow_on(backend);
        sh(&mut shadow, "sed -i s/1/one/ acl; echo more >> plain");
        deny(&site, "plain", ACCESS, 4_323);
        let before = ["acl", "plain"].map(|path| attributes(&site, path));
        commit(&shadow).unwrap();
        assert_eq!(["acl", "plain"].map(|path| attributes(&site, path)), before);
        assert_eq!([site.text("acl"), site.text("plain")], ["one\n", "3\nmore\n"]);
    }
}

#[test]
fn changes_to_attributes_and_to_other_names_are_listed() {
    for backend in BACKENDS {
        let site = furnished();
        set(&site, "shared/old", "user.note", b"new");
        let mut shadow = site.shadow_on(backend);
        let ran = sh(
            &mut shadow,
            "cp --preserve=xattr --attributes-only shared/old plain; echo more >> one; touch acl",
        );
        assert_eq!(names(ran.writes), ["d/two", "one", "plain"]);
        let diff = shadow.seal().unwrap().diff(&shadow.store.folder).unwrap();
        assert!(diff.contains("user.note was none; now \"new\"\n"), "{diff}");
        let ran = sh(&mut shadow, "echo 1 >> one; echo 2 >> d/two");
        assert_eq!(ran.objection, Some(DataLoss::LinksDiffer("d/two".into(), "one".into())));
        assert_eq!(read(&mut shadow, "one"), "2\nmore\n");
    }
}

#[test]
fn no_write_goes_through_a_hard_link_to_a_protected_file() {
    let site = furnished();
    let mut shadow =
        Shadow::create(&site.root, site.top.join("store"), vec![site.top.join("outside")]).unwrap();
    assert!(matches!(shadow.run(&script("echo x > one")), Err(Error::Protected(_))));
    assert!(shadow.write(Path::new("d/two"), b"x").unwrap().is_err());
    assert!(shadow.read(Path::new("one")).is_err());
    commit(&shadow).unwrap();
    assert_eq!(site.text("../outside"), "2\n");
}

#[test]
fn a_moved_file_or_folder_keeps_its_owner() {
    let site = Site::new(&[("d/f", "x"), ("g", "y")]);
    site.directly("chown -R 1234:4321 d g 2>/dev/null; chmod g+s d");
    let (old, mut shadow) = (site.stat("d"), site.shadow_on(Backend::Copy));
    sh(&mut shadow, "mv d e; mv g h; echo more >> h");
    commit(&shadow).unwrap();
    for path in ["e", "e/f", "h"] {
        assert_eq!((site.stat(path).owner, site.stat(path).group), (old.owner, old.group), "{path}");
    }
    site.directly("test -g e");
}

#[test]
fn make_finds_its_work_done_until_a_source_is_touched() {
    let rules = "all: out\nout: step\n\tcp step out\nstep: folder\n\ttouch step\nfolder: source\n\tmkdir -p folder; touch folder\n";
    for backend in BACKENDS {
        let site = Site::new(&[("Makefile", rules), ("source", "x")]);
        for command in ["make", "make -q", "touch source", "! make -q", "make && make -q", "make -q"] {
            let mut shadow = site.shadow_on(backend);
            sh(&mut shadow, command);
            commit(&shadow).unwrap();
        }
    }
}

#[test]
fn an_edit_is_newer_than_what_others_built_before_it_was_committed() {
    let site = Site::new(&[("by-tool", "old"), ("by-command", "old")]);
    let mut shadow = site.shadow();
    sh(&mut shadow, "echo new > by-command; touch -d 2001-02-03 dated");
    let mut manifest = shadow.seal().unwrap();
    let mut tool = site.shadow();
    write(&mut tool, "by-tool", "new");
    // As if the command had run, and been sealed, a minute ago.
    let back = |time: &mut Time| time.0 -= 60 * i64::from(time.0 > 1_500_000_000);
    let times = manifest.times.as_mut().unwrap();
    [&mut times.began, &mut times.sealed].into_iter().for_each(back);
    manifest
        .records
        .iter_mut()
        .filter_map(|record| record.metadata.as_mut()?.modified.as_mut())
        .for_each(back);
    site.directly("touch built; until test tick -nt built; do touch tick; done");
    commit(&tool).unwrap();
    let plan = manifest.plan(&shadow.store.folder, &Lock::take(&site.root).unwrap(), "held").unwrap();
    plan.prepare(&shadow.store.folder).and_then(|()| plan.apply()).unwrap();
    site.directly("test by-tool -nt built -a by-command -nt built -a dated -ot built");
}

#[test]
fn a_manifest_without_metadata_keeps_its_digest_and_the_files_their_attributes() {
    let site = furnished();
    let (before, mut shadow) = (attributes(&site, "acl"), site.shadow());
    write(&mut shadow, "acl", "new");
    let mut json = serde_json::json!(shadow.seal().unwrap());
    json.as_object_mut().unwrap().retain(|key, _| key != "times");
    json["records"][0].as_object_mut().unwrap().retain(|key, _| !key.ends_with("metadata"));
    let manifest: Manifest = serde_json::from_str(&json.to_string()).unwrap();
    assert_eq!(manifest.digest(), crate::digest::digest(json.to_string().as_bytes()));
    let plan = manifest.plan(&shadow.store.folder, &Lock::take(&site.root).unwrap(), "old").unwrap();
    plan.prepare(&shadow.store.folder).and_then(|()| plan.apply()).unwrap();
    assert_eq!((site.text("acl"), attributes(&site, "acl")), ("new".to_owned(), before));
}
