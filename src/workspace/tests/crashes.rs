//! A fault at every step of promotion and of its recovery leaves the files wholly old or wholly new.

use fastrand::Rng;

use super::double::{Double, Fault};
use super::*;
use crate::workspace::promote::Promotion;

/// How much of what was not synced survives. `None` is the death of the process alone.
const LOSSES: [Option<f32>; 4] = [None, Some(0.0), Some(0.3), Some(0.7)];

/// A real plan with one step of every kind, and what it does on a real disk.
struct Case {
    _site: Site,
    plan: Plan,
    old: Snapshot,
    inodes: BTreeMap<PathBuf, u64>,
    new: Snapshot,
    applied: Applied,
}

impl Case {
    fn new() -> Self {
        let files =
            ["edited", "gone", "to-folder", "to-file/x", "tree/in/x", "again/old", "locked/x", "mode/x"];
        let site = Site::new(&files.map(|path| (path, "old\n")));
        site.put(".git/index", "old\n");
        site.put("link", "-> edited");
        site.directly("echo old | tee shared moved > adjusted; ln shared mode/twin; ln shared lost");
        set_mode(&site.root.join("locked"), 0o555).unwrap();
        let (old, mut shadow) = (site.snapshot(), site.shadow());
        let inodes = old.keys().map(|path| (path.clone(), site.stat(path.to_str().unwrap()).inode)).collect();
        sh(
            &mut shadow,
            "set -e; echo new | tee edited .git/index; rm -r gone to-folder to-file tree again; ln -sfn gone link
             mkdir -p to-folder/in again empty; echo new | tee to-folder/in/x to-file again/new
             echo new > shared; rm lost; ln to-file again/twin; mv moved arrived; chmod 600 arrived adjusted
             chmod 755 locked; echo new > locked/x; chmod 555 locked; chmod 700 mode; chmod 000 to-folder",
        );
        let plan = plan(&shadow).unwrap().0;
        let applied = commit(&shadow).unwrap();
        Self { new: site.snapshot(), _site: site, plan, old, inodes, applied }
    }

    fn on<T>(&self, disk: &Double, act: impl Fn(&Promotion<'_, &Double>) -> T) -> T {
        act(&Promotion::new(&self.plan, &self.plan.store, &disk))
    }

    fn prepared(&self, is_bulk: bool) -> Double {
        let disk = Double::of(&self.old, &self.inodes, is_bulk);
        self.on(&disk, |promotion| promotion.prepare()).unwrap();
        disk
    }

    /// The disk after each way in which `act` can go wrong, at each of its steps, and after none.
    fn failures(
        &self,
        from: &Double,
        rng: &mut Rng,
        act: impl Fn(&Promotion<'_, &Double>) -> bool,
    ) -> Vec<Double> {
        let whole = from.clone();
        whole.fail(None);
        assert!(self.on(&whole, &act));
        let mut disks = Vec::new();
        for at in 0..=whole.operations() {
            for fault in [Fault::Error, Fault::Full, Fault::Crash] {
                let disk = from.clone();
                disk.fail(Some((at, fault)));
                let succeeded = self.on(&disk, &act);
                assert!(
                    !succeeded || fault == Fault::Full || at == whole.operations(),
                    "a failure went unreported"
                );
                disk.fail(None);
                for loss in &LOSSES[..if fault == Fault::Crash { LOSSES.len() } else { 1 }] {
                    let disk = disk.clone();
                    loss.inspect(|chance| disk.cut_power(rng, *chance));
                    disks.push(disk);
                }
            }
        }
        disks
    }

    /// The same, and for a sample of those disks every failure of `recover` too.
    fn failures_twice(
        &self,
        from: &Double,
        act: impl Fn(&Promotion<'_, &Double>) -> bool,
        recover: impl Fn(&Promotion<'_, &Double>) -> bool,
        check: impl Fn(&Double),
    ) {
        let mut rng = Rng::with_seed(1);
        let stride = if std::env::var_os("SHADOW_SEQUENCES").is_some() { 1 } else { 37 };
        for (index, disk) in self.failures(from, &mut rng, act).iter().enumerate() {
            if index % stride == 0 {
                self.failures(disk, &mut rng, &recover).iter().for_each(&check);
            }
            check(disk);
        }
    }
}

#[track_caller]
fn assert_lasts(disk: &Double, expected: &Snapshot) {
    assert_eq!(disk.snapshot(), *expected);
    disk.cut_power(&mut Rng::with_seed(0), 0.0);
    assert_eq!(disk.snapshot(), *expected, "after the power was cut");
}

#[test]
fn before_the_commit_point_recovery_gives_the_old_files() {
    let case = Case::new();
    case.failures_twice(
        &Double::of(&case.old, &case.inodes, false),
        |promotion| promotion.prepare().is_ok(),
        |promotion| promotion.discard().is_ok(),
        |disk| {
            let now = disk.snapshot();
            assert!(case.old.iter().all(|(path, item)| now.get(path) == Some(item)));
            disk.fail(Some((0, Fault::Full)));
            case.on(disk, |promotion| promotion.discard()).unwrap();
            assert_lasts(disk, &case.old);
        },
    );
}

#[test]
fn after_the_commit_point_recovery_gives_the_new_files_even_on_a_full_disk() {
    let case = Case::new();
    let apply = |promotion: &Promotion<'_, &Double>| promotion.apply().is_ok();
    case.failures_twice(&case.prepared(false), apply, apply, |disk| {
        disk.fail(Some((0, Fault::Full)));
        assert_eq!(case.on(disk, |promotion| promotion.apply()).unwrap(), case.applied);
        assert_lasts(disk, &case.new);
    });
}

#[test]
fn syncing_in_bulk_keeps_the_files_wholly_old_or_wholly_new() {
    let (case, mut rng) = (Case::new(), Rng::with_seed(4));
    let old = Double::of(&case.old, &case.inodes, true);
    for disk in case.failures(&old, &mut rng, |promotion| promotion.prepare().is_ok()) {
        case.on(&disk, |promotion| promotion.discard()).unwrap();
        assert_lasts(&disk, &case.old);
    }
    // On a full disk, a copy that the power cut had damaged could not be made again.
    let prepared = case.prepared(true);
    prepared.cut_power(&mut rng, 0.0);
    for disk in case.failures(&prepared, &mut rng, |promotion| promotion.apply().is_ok()) {
        disk.fail(Some((0, Fault::Full)));
        assert_eq!(case.on(&disk, |promotion| promotion.apply()).unwrap(), case.applied);
        assert_lasts(&disk, &case.new);
    }
}

#[test]
fn recovery_makes_again_the_copies_that_someone_cleaned_away() {
    let case = Case::new();
    let disk = case.prepared(false);
    disk.snapshot()
        .keys()
        .filter(|path| !case.old.contains_key(*path))
        .for_each(|path| disk.meddle(path, None));
    let apply = |promotion: &Promotion<'_, &Double>| promotion.apply().is_ok();
    for disk in case.failures(&disk, &mut Rng::with_seed(2), apply) {
        assert_eq!(case.on(&disk, |promotion| promotion.apply()).unwrap(), case.applied);
        assert_lasts(&disk, &case.new);
    }
}

#[test]
fn what_someone_wrote_before_recovery_is_set_aside() {
    let case = Case::new();
    let mut rng = Rng::with_seed(3);
    let apply = |promotion: &Promotion<'_, &Double>| promotion.apply().is_ok();
    let targets = [
        "edited",
        "gone",
        "link",
        "to-folder",
        "to-file",
        "tree",
        "tree/in/x",
        "tree/in/y",
        "again",
        "locked/x",
        "shared",
        "arrived",
    ];
    for disk in case.failures(&case.prepared(false), &mut rng, apply) {
        let path = Path::new(rng.choice(targets).unwrap());
        let is_folder =
            |path: &Path| path == "" || matches!(disk.snapshot().get(path), Some(Item::Folder(_)));
        if !is_folder(path.parent().unwrap()) {
            continue;
        }
        let theirs =
            rng.choice([Item::File(0o644, "theirs\n".into()), Item::Link("/elsewhere".into())]).unwrap();
        disk.meddle(path, Some(theirs.clone()));
        disk.fail(Some((rng.usize(..40), Fault::Crash)));
        case.on(&disk, apply);
        disk.cut_power(&mut rng, 0.5);
        disk.fail(None);

        let Applied { set_aside, .. } = case.on(&disk, |promotion| promotion.apply()).unwrap();
        disk.cut_power(&mut rng, 0.0);
        let (aside, rest): (Snapshot, Snapshot) = disk
            .snapshot()
            .into_iter()
            .partition(|(path, _)| set_aside.iter().any(|aside| path.starts_with(aside)));
        assert_eq!(rest, case.new, "{path:?}");
        assert_eq!(aside.values().filter(|item| **item == theirs).count(), 1, "{path:?}: {aside:?}");
    }
}
