//! The contract of [`CheckpointStore`].

use std::time::Duration;

use arcrun_core::Status;
use arcrun_core::store::{
    CheckpointStore, Claim, Commit, EntryQuery, Key, Message, NewExecution, Offer, Range, Record, StoreError,
};
use futures_util::FutureExt;
use futures_util::future::{join, join_all};

const LEASE: Duration = Duration::from_secs(600);

/// Checks every promise of [`CheckpointStore`].
pub async fn check_checkpoint_store(store: &dyn CheckpointStore) {
    super::run_checks!(store:
        an_id_is_created_once,
        the_first_commit_may_be_the_last,
        records_come_back_as_they_went_in,
        a_commit_is_whole_or_nothing_and_may_be_repeated,
        one_owner_writes_at_a_time,
        of_racing_claims_one_wins,
        an_inbox_takes_each_id_once,
        a_last_commit_strands_no_message,
        entries_are_listed_newest_first,
        a_deleted_execution_leaves_nothing,
        only_what_is_due_and_offered_is_adopted,
        a_commit_queues_for_the_workers_of_any_namespace,
        a_store_that_tells_what_is_due_gives_each_workflow_its_own_queue,
        a_claim_that_was_given_up_is_no_crash,
        a_message_that_races_a_release_is_never_stranded,
        racing_workers_claim_each_execution_once,
        the_queue_is_claimed_oldest_first,
    );
}

fn record(text: &str) -> Record {
    Record::new(format!("head {text}"), format!("payload {text}"))
}

fn commit(from: u64, texts: &[&str]) -> Commit {
    let mut commit = Commit::default();
    (commit.from, commit.records) = (from, texts.iter().map(|text| record(text)).collect());
    commit.summary = texts.concat().into();
    commit
}

fn new(namespace: &str, id: &str, incarnation: &str) -> NewExecution {
    let mut new = NewExecution::default();
    (new.key, new.incarnation) = (Key::new(format!("contract-{namespace}"), id), incarnation.into());
    (new.workflow, new.lease, new.first) = ("w".into(), LEASE, commit(0, &["first"]));
    new
}

fn message(id: &str, text: &str) -> Message {
    Message::new(id, format!("stamp {text}"), text.to_owned())
}

fn offer(namespace: Option<&str>, abilities: &[&str]) -> Offer {
    let mut offer = Offer::default();
    offer.namespace = namespace.map(Into::into);
    offer.abilities = abilities.iter().map(|ability| ability.to_string()).collect();
    offer
}

async fn journal(store: &dyn CheckpointStore, claim: &Claim) -> Vec<Record> {
    let mut records = Vec::new();
    loop {
        let page = store.load(&claim.key, &claim.incarnation, Range::new(records.len() as u64, 100)).await.unwrap();
        if page.is_empty() {
            return records;
        }
        records.extend(page);
    }
}

async fn an_id_is_created_once(store: &dyn CheckpointStore) {
    let id = "odd ' \" {id} : * 名字";
    assert_eq!(store.entry(&new("create", id, "a").key).await, Err(StoreError::NotFound));
    let claim = store.create(new("create", id, "a")).await.unwrap();
    assert_eq!(store.create(new("create", id, "a")).await.as_ref(), Ok(&claim), "a repeat succeeds");
    assert_eq!(store.create(new("create", id, "b")).await, Err(StoreError::Exists));
    assert_eq!(journal(store, &claim).await, [record("first")]);
    store.create(new("create-elsewhere", id, "b")).await.expect("namespaces are apart");

    let entry = store.entry(&claim.key).await.unwrap();
    assert_eq!((&entry.key, &*entry.incarnation, &*entry.workflow), (&claim.key, "a", "w"));
    assert_eq!((entry.length, entry.status, entry.owned, entry.has_messages), (1, Status::Running, true, false));
    assert!(0 < entry.created_at && entry.created_at <= entry.updated_at);
}

async fn the_first_commit_may_be_the_last(store: &dyn CheckpointStore) {
    let mut new = new("first", "x", "a");
    new.first.status = Status::Succeeded;
    let key = store.create(new).await.unwrap().key;
    let mut query = EntryQuery::default();
    (query.namespace, query.status, query.limit) = (key.namespace.clone(), Some(Status::Succeeded), 10);
    assert_eq!(Vec::from_iter(store.list(&query).await.unwrap().into_iter().map(|entry| entry.key)), [key]);
}

async fn records_come_back_as_they_went_in(store: &dyn CheckpointStore) {
    let claim = store.create(new("load", "x", "a")).await.unwrap();
    let mut odd = commit(1, &["b", "c"]);
    let large: Vec<u8> = (0..=u8::MAX).cycle().take(5 << 20).collect();
    odd.records.extend([Record::new(vec![0, 255], large), Record::new("no payload", "")]);
    store.commit(&claim, odd.clone()).await.unwrap();
    assert!(journal(store, &claim).await[1..] == odd.records, "any bytes are kept");

    let load = |from, limit, payloads| store.load(&claim.key, "a", Range::new(from, limit).with_payloads(payloads));
    assert_eq!(load(1, 1, true).await.unwrap(), [record("b")]);
    assert_eq!(load(2, 1, false).await.unwrap(), [Record::new("head c", "")]);
    assert_eq!(load(99, 1, true).await.unwrap(), []);
    assert_eq!(store.load(&claim.key, "other", Range::new(0, 1)).await, Err(StoreError::NotFound));
}

async fn a_commit_is_whole_or_nothing_and_may_be_repeated(store: &dyn CheckpointStore) {
    let claim = store.create(new("commit", "x", "a")).await.unwrap();
    let mut pause = commit(1, &["b", "c"]);
    (pause.status, pause.wake_at) = (Status::Paused, Some(42));
    for _ in 0..2 {
        store.commit(&claim, pause.clone()).await.unwrap();
    }
    store.post(&claim.key, "a", message("m", "hello")).await.unwrap();
    let before = store.entry(&claim.key).await.unwrap();
    assert_eq!(
        (before.length, before.status, before.wake_at, &*before.summary),
        (3, Status::Paused, Some(42), &b"bc"[..])
    );

    for from in [0, 4] {
        let mut misplaced = commit(from, &["d"]);
        misplaced.consumed.push("m".into());
        assert_eq!(store.commit(&claim, misplaced).await, Err(StoreError::Fenced));
    }
    assert_eq!(store.entry(&claim.key).await.unwrap(), before);
    assert_eq!(journal(store, &claim).await, ["first", "b", "c"].map(record));
}

async fn one_owner_writes_at_a_time(store: &dyn CheckpointStore) {
    let first = store.create(new("fence", "x", "a")).await.unwrap();
    assert_eq!(store.claim(&first.key, LEASE).await, Err(StoreError::Owned));
    assert_eq!(store.claim(&Key::new("contract-fence", "y"), LEASE).await, Err(StoreError::NotFound));

    store.renew(&first, Duration::ZERO).await.unwrap();
    assert!(!store.entry(&first.key).await.unwrap().owned);
    store.renew(&first, LEASE).await.expect("a lease that ran out may be renewed until another claims");
    assert_eq!(store.claim(&first.key, LEASE).await, Err(StoreError::Owned));

    store.renew(&first, Duration::ZERO).await.unwrap();
    let second = store.claim(&first.key, LEASE).await.unwrap();
    assert!(second.token > first.token);
    assert_is_fenced(store, &first).await;

    store.commit(&second, commit(1, &["b"])).await.unwrap();
    store.release(&second).await.unwrap();
    assert_is_fenced(store, &second).await;
    assert_eq!(journal(store, &store.claim(&first.key, LEASE).await.unwrap()).await, ["first", "b"].map(record));
}

async fn assert_is_fenced(store: &dyn CheckpointStore, claim: &Claim) {
    let length = store.entry(&claim.key).await.map_or(0, |entry| entry.length);
    assert_eq!(store.commit(claim, commit(length, &["late"])).await, Err(StoreError::Fenced));
    assert_eq!(store.renew(claim, LEASE).await, Err(StoreError::Fenced));
    assert_eq!(store.inbox(claim).await, Err(StoreError::Fenced));
    assert_eq!(store.release(claim).await, Err(StoreError::Fenced));
    assert_eq!(store.delete(claim).await, Err(StoreError::Fenced));
}

async fn of_racing_claims_one_wins(store: &dyn CheckpointStore) {
    let created = join_all((0..8).map(|racer| store.create(new("race", "x", &racer.to_string())))).await;
    let [winner] = &created.into_iter().flatten().collect::<Vec<_>>()[..] else { panic!("one creation must win") };
    store.release(winner).await.unwrap();
    assert_eq!(join_all((0..8).map(|_| store.claim(&winner.key, LEASE))).await.into_iter().flatten().count(), 1);

    let posts = (0..8).map(|racer| store.post(&winner.key, &winner.incarnation, message("answer", &racer.to_string())));
    let stamps = join_all(posts).await;
    assert!(stamps.iter().all(|stamp| stamp.is_ok() && *stamp == stamps[0]), "all must learn of the same winner");
}

async fn an_inbox_takes_each_id_once(store: &dyn CheckpointStore) {
    let claim = store.create(new("inbox", "x", "a")).await.unwrap();
    let post = |id, text| store.post(&claim.key, "a", message(id, text));
    let (waited, posted) = join(store.wait_for_messages(&claim), post("z", "one")).await;
    assert_eq!((waited, posted), (Ok(()), Ok("stamp one".into())));
    assert_eq!(post("z", "other").await.unwrap(), "stamp one");
    post("a", "two").await.unwrap();
    assert_eq!(store.post(&claim.key, "other", message("b", "")).await, Err(StoreError::NotFound));
    assert_eq!(store.inbox(&claim).await.unwrap(), [message("z", "one"), message("a", "two")]);

    for id in ["z", "a"] {
        assert!(store.entry(&claim.key).await.unwrap().has_messages);
        assert_eq!(store.release(&claim).await, Err(StoreError::MessagesWaiting));
        let mut reading = commit(1, &[]);
        reading.consumed.push(id.into());
        store.commit(&claim, reading).await.unwrap();
    }
    assert_eq!(post("z", "late").await.unwrap(), "stamp one", "a message that was read still holds its id");
    assert_eq!(store.inbox(&claim).await.unwrap(), []);
    store.release(&claim).await.unwrap();
}

async fn a_last_commit_strands_no_message(store: &dyn CheckpointStore) {
    let claim = store.create(new("last", "x", "a")).await.unwrap();
    store.post(&claim.key, "a", message("m", "")).await.unwrap();
    assert_eq!(store.commit_last(&claim, commit(1, &["second"])).await, Ok(false));
    let mut reading = commit(2, &["third"]);
    reading.consumed.push("m".into());
    let is_released = store.commit_last(&claim, reading).await.unwrap();
    let entry = store.entry(&claim.key).await.unwrap();
    assert_eq!((entry.length, entry.owned), (3, !is_released));
}

async fn entries_are_listed_newest_first(store: &dyn CheckpointStore) {
    for (id, workflow, status) in [("c", "w", Status::Failed), ("a", "v", Status::Failed), ("b", "w", Status::Paused)] {
        let mut new = new("list", id, "a");
        (new.workflow, new.first.status) = (workflow.into(), status);
        store.create(new).await.unwrap();
    }
    let list = async |narrow: &dyn Fn(&mut EntryQuery)| {
        let mut query = EntryQuery::default();
        (query.namespace, query.limit) = ("contract-list".into(), 10);
        narrow(&mut query);
        store.list(&query).await.unwrap().iter().map(|entry| entry.key.id.as_str()).collect::<String>()
    };
    let middle = store.entry(&Key::new("contract-list", "a")).await.unwrap();
    assert_eq!(list(&|_| {}).await, "bac");
    assert_eq!(list(&|query| query.limit = 2).await, "ba");
    assert_eq!(list(&|query| query.before = Some(middle.order)).await, "c");
    assert_eq!(list(&|query| query.status = Some(Status::Failed)).await, "ac");
    assert_eq!(list(&|query| query.workflow = Some("w".into())).await, "bc");
    assert_eq!(list(&|query| query.updated_before = Some(middle.updated_at - 60_000)).await, "");
    assert_eq!(list(&|query| query.updated_before = Some(middle.updated_at + 60_000)).await, "bac");
    assert_eq!(list(&|query| query.namespace += "-none").await, "");
    assert_eq!(list(&|query| query.created_before = Some(middle.created_at + 60_000)).await, "bac");

    let count = async |workflow, created| {
        let counts = store.count("contract-list", workflow, created).await.unwrap();
        [Status::Failed, Status::Paused, Status::Succeeded]
            .map(|status| counts.iter().find(|(of, _)| *of == status).map_or(0, |(_, count)| *count))
    };
    let (before, after) = (middle.created_at - 60_000, middle.created_at + 60_000);
    assert_eq!([count(None, before..after).await, count(Some("w"), 0..i64::MAX).await], [[2, 1, 0], [1, 1, 0]]);
    assert_eq!([count(None, 0..before).await, count(Some("w"), after..i64::MAX).await], [[0; 3]; 2]);
}

async fn a_deleted_execution_leaves_nothing(store: &dyn CheckpointStore) {
    let neighbour = store.create(new("delete", "w", "a")).await.unwrap();
    let old = store.create(new("delete", "x", "a")).await.unwrap();
    store.commit(&old, commit(1, &["b"])).await.unwrap();
    store.post(&old.key, "a", message("m", "old")).await.unwrap();
    store.delete(&old).await.unwrap();
    assert_eq!(store.entry(&old.key).await, Err(StoreError::NotFound));

    let fresh = store.create(new("delete", "x", "b")).await.unwrap();
    assert_is_fenced(store, &old).await;
    assert_eq!(store.inbox(&fresh).await.unwrap(), []);
    assert_eq!(store.post(&fresh.key, "b", message("m", "new")).await.unwrap(), "stamp new");
    for claim in [fresh, neighbour] {
        assert_eq!(journal(store, &claim).await, [record("first")]);
    }
}

async fn only_what_is_due_and_offered_is_adopted(store: &dyn CheckpointStore) {
    let add = async |id: &str, needs: Option<&[&str]>, wake_at: Option<i64>| {
        let mut new = new("due", id, "a");
        (new.first.needs, new.first.wake_at) =
            (needs.map(|needs| needs.iter().map(|need| need.to_string()).collect()), wake_at);
        store.create(new).await.unwrap()
    };
    let adopt = async |namespace: &str| {
        store.claim_due(&offer(Some(namespace), &["a", "b"]), LEASE).await.unwrap().map(|claim| claim.key.id)
    };
    let owned = add("owned", Some(&[]), Some(0)).await;
    let waiting = add("waiting", Some(&["a"]), None).await;
    let not_queued = add("not queued", None, Some(0)).await;
    for claim in [
        &waiting,
        &not_queued,
        &add("later", Some(&[]), Some(i64::MAX >> 12)).await,
        &add("needs more", Some(&["a", "c"]), Some(0)).await,
    ] {
        store.release(claim).await.unwrap();
    }
    store.post(&not_queued.key, "a", message("m", "")).await.unwrap();
    assert_eq!(adopt("contract-due").await, None);

    store.post(&waiting.key, "a", message("m", "")).await.unwrap();
    assert_eq!(store.count_due("contract-due").await, Ok(2), "what needs more is due too");
    assert_eq!(store.count_due("contract-due-none").await, Ok(0));
    assert_eq!(adopt("contract-due-none").await, None);
    assert_eq!(adopt("contract-due").await.as_deref(), Some("waiting"));
    store.renew(&owned, Duration::ZERO).await.unwrap();
    assert_eq!(adopt("contract-due").await.as_deref(), Some("owned"));
    assert_is_fenced(store, &owned).await;
    assert_eq!(adopt("contract-due").await, None);
}

async fn a_commit_queues_for_the_workers_of_any_namespace(store: &dyn CheckpointStore) {
    let (needs, offer) = (Some(vec![String::from("contract")]), offer(None, &["contract"]));
    let enqueue = async |namespace: &str, wake_at| {
        let claim = store.create(new(namespace, "x", "a")).await.unwrap();
        for needs in [Some(vec!["replaced".into()]), needs.clone(), None] {
            let mut queueing = commit(1, &[]);
            (queueing.needs, queueing.wake_at) = (needs, Some(wake_at));
            store.commit(&claim, queueing).await.unwrap();
        }
        assert_eq!(store.entry(&claim.key).await.unwrap().needs, needs);
        store.renew(&claim, Duration::ZERO).await.unwrap();
        claim.key
    };
    let adopt = async || loop {
        match store.claim_due(&offer, LEASE).await.unwrap() {
            Some(claim) => break claim,
            None => store.wait_for_work(&offer).await.unwrap(),
        }
    };
    let (adopted, key) = join(adopt(), enqueue("queued", 0)).await;
    assert_eq!(adopted.key, key);

    store.renew(&adopted, Duration::from_millis(50)).await.unwrap();
    assert!(adopt().await.token > adopted.token, "a lease that runs out wakes a worker");

    let soon = store.entry(&key).await.unwrap().updated_at + 300;
    let key = enqueue("timed", soon).await;
    assert_eq!(adopt().await.key, key, "so does a deadline");
}

async fn a_store_that_tells_what_is_due_gives_each_workflow_its_own_queue(store: &dyn CheckpointStore) {
    let executions = [
        ("1", "x", "a", 0),
        ("2", "y", "a", 0),
        ("3", "x", "a", 0),
        ("4", "x", "a", 1),
        ("5", "later", "a", i64::MAX >> 12),
        ("6", "needy", "b", 0),
    ];
    for (id, workflow, need, wake_at) in executions {
        let mut new = new("turns", id, "a");
        (new.workflow, new.first.needs, new.first.wake_at) = (workflow.into(), Some(vec![need.into()]), Some(wake_at));
        store.release(&store.create(new).await.unwrap()).await.unwrap();
    }
    let any = offer(Some("contract-turns"), &["a"]);
    let lane = |workflow: &str| (String::from("contract-turns"), String::from(workflow));
    let Some(mut due) = store.due_workflows(&any).await.unwrap() else { return };
    due.sort();
    assert_eq!(due, [lane("x"), lane("y")]);

    let (mut of_x, mut adopted) = (any.clone(), Vec::new());
    of_x.workflow = Some("x".into());
    while let Some(claim) = store.claim_due(&of_x, LEASE).await.unwrap() {
        adopted.push(claim.key.id);
    }
    assert_eq!(adopted, ["4", "1", "3"], "one whose time has come, and then the queue");
    assert_eq!(store.due_workflows(&any).await, Ok(Some(vec![lane("y")])));
}

async fn a_claim_that_was_given_up_is_no_crash(store: &dyn CheckpointStore) {
    let first = store.create(new("crash", "x", "a")).await.unwrap();
    store.release(&first).await.unwrap();
    let second = store.claim(&first.key, LEASE).await.unwrap();
    store.renew(&second, Duration::ZERO).await.unwrap();
    let third = store.claim(&first.key, LEASE).await.unwrap();
    assert_eq!([first, second, third].map(|claim| claim.follows_crash), [false; 3]);
}

/// One that a worker with no abilities may claim, once it has work.
async fn dispatched(store: &dyn CheckpointStore, namespace: &str, id: usize, wake_at: Option<i64>) -> Claim {
    let mut new = new(namespace, &id.to_string(), "a");
    (new.workflow, new.first.needs, new.first.wake_at) = (format!("w{}", id % 2), Some(Vec::new()), wake_at);
    store.create(new).await.unwrap()
}

async fn adopt_all(store: &dyn CheckpointStore, namespace: &str) -> Vec<usize> {
    let mut ids = Vec::new();
    while let Some(claim) = store.claim_due(&offer(Some(&format!("contract-{namespace}")), &[]), LEASE).await.unwrap() {
        ids.push(claim.key.id.parse().unwrap());
    }
    ids
}

/// Either the owner is told, or the execution falls due.
async fn a_message_that_races_a_release_is_never_stranded(store: &dyn CheckpointStore) {
    let race = async |id: usize| {
        let claim = dispatched(store, "stranded", id, None).await;
        let (post, release) = (store.post(&claim.key, "a", message("m", "")), store.release(&claim));
        let (posted, released) = match id % 2 {
            0 => join(post, release).await,
            _ => join(release, post).map(|(released, posted)| (posted, released)).await,
        };
        posted.unwrap();
        assert!(matches!(released, Ok(()) | Err(StoreError::MessagesWaiting)), "{released:?}");
        released.is_ok().then_some(id)
    };
    let released = Vec::from_iter(join_all((0..32).map(race)).await.into_iter().flatten());
    let mut adopted = adopt_all(store, "stranded").await;
    adopted.sort_unstable();
    assert_eq!(adopted, released);
}

async fn racing_workers_claim_each_execution_once(store: &dyn CheckpointStore) {
    for id in 0..32 {
        store.release(&dispatched(store, "workers", id, Some(0)).await).await.unwrap();
    }
    let mut adopted = join_all((0..8).map(|_| adopt_all(store, "workers"))).await.concat();
    adopted.sort_unstable();
    assert_eq!(adopted, Vec::from_iter(0..32));
}

async fn the_queue_is_claimed_oldest_first(store: &dyn CheckpointStore) {
    let mut claims = Vec::new();
    for id in 0..12 {
        claims.push(dispatched(store, "queue", id, Some(if id == 11 { 1 } else { 0 })).await);
    }
    for claim in claims.iter().rev() {
        store.release(claim).await.unwrap();
    }
    assert_eq!(
        adopt_all(store, "queue").await,
        Vec::from_iter([11].into_iter().chain(0..11)),
        "after one whose time has come"
    );
}
