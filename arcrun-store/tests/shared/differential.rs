//! The same seeded, random calls go to a server and to the store in memory, and must get the same answers.

use std::collections::BTreeMap;
use std::time::Duration;

use arcrun_core::Status;
use arcrun_core::store::{
    Block, BlockQuery, BlockStore, CheckpointStore, Claim, Commit, Entry, EntryQuery, Key, MemoryStore, Message,
    NewExecution, Offer, Range, Record, StoreResult,
};
use fastrand::Rng;

const LEASE: Duration = Duration::from_secs(600);

/// Several would name the same key if they were only joined.
const TEXTS: [&str; 8] = ["", "a", "a:", ":a", "1:a:", "{a}", "all", "名\0\"\\/\r\n"];
const STATUSES: [Status; 3] = [Status::Running, Status::Paused, Status::Failed];
/// Far from the present, as the two stores have different clocks.
const WAKE_TIMES: [Option<i64>; 7] = [None, Some(0), Some(0), Some(5), Some(-5), Some(i64::MIN), Some(i64::MAX)];
const STEPS: usize = 2500;

/// Makes calls that depend only on the seed and on the answers so far, and tells the answers without what may differ
/// between stores: times, tokens and orders.
struct Player<'a, S> {
    store: &'a S,
    dice: Rng,
    /// The last two claims of each execution.
    claims: BTreeMap<(String, String), Vec<Claim>>,
}

impl<'a, S: CheckpointStore + BlockStore> Player<'a, S> {
    fn new(store: &'a S, seed: u64) -> Self {
        Self { store, dice: Rng::with_seed(seed), claims: BTreeMap::new() }
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.dice.usize(..choices.len())]
    }

    fn maybe<T>(&mut self, make: impl FnOnce(&mut Self) -> T) -> Option<T> {
        (self.dice.u8(..3) == 0).then(|| make(self))
    }

    fn several<T>(&mut self, most: usize, make: impl Fn(&mut Self) -> T) -> Vec<T> {
        (0..self.dice.usize(..=most)).map(|_| make(self)).collect()
    }

    fn text(&mut self) -> String {
        self.pick(&TEXTS).into()
    }

    fn label(&mut self) -> String {
        self.pick(&["", "a:", TEXTS[7]]).into()
    }

    fn bytes(&mut self) -> Vec<u8> {
        self.several(4, |player| player.dice.u8(..))
    }

    fn limit(&mut self) -> usize {
        self.pick(&[0, 1, 3, usize::MAX, usize::MAX])
    }

    fn lease(&mut self) -> Duration {
        self.pick(&[Duration::ZERO, Duration::ZERO, LEASE, Duration::MAX])
    }

    fn commit(&mut self, from: u64) -> Commit {
        let mut commit = Commit::default();
        commit.from = self.maybe(|player| from.saturating_add_signed(player.dice.i64(-2..2))).unwrap_or(from);
        commit.records = self.several(2, |player| Record::new(player.bytes(), player.bytes()));
        (commit.consumed, commit.summary) = (self.several(6, Self::text), self.bytes().into());
        (commit.status, commit.wake_at) = (self.pick(&STATUSES), self.pick(&WAKE_TIMES));
        commit.needs = self.maybe(|player| player.several(2, Self::label));
        commit
    }

    fn keep(&mut self, claim: Claim) -> (Key, String) {
        let kept = self.claims.entry((claim.key.namespace.clone(), claim.key.id.clone())).or_default();
        kept.insert(0, claim.clone());
        kept.truncate(2);
        (claim.key, claim.incarnation)
    }

    async fn call_about_executions(&mut self) -> String {
        let (store, key) = (self.store, Key::new(self.label(), self.text()));
        let kept = self.claims.get(&(key.namespace.clone(), key.id.clone())).cloned().unwrap_or_default();
        let claim = kept.get(self.pick(&[0, 0, 0, 1])).cloned().unwrap_or(Claim::new(key.clone(), "none", 1));
        let entry = store.entry(&key).await;
        let answer = match self.dice.u8(..14) {
            0 | 1 => {
                let mut new = NewExecution::default();
                (new.key, new.incarnation) = (key, self.dice.u64(..).to_string());
                (new.workflow, new.lease, new.first) = (self.label(), self.lease(), self.commit(0));
                format!("create {:?}", store.create(new).await.map(|claim| self.keep(claim)))
            }
            2..=4 => {
                let commit = self.commit(entry.as_ref().map_or(0, |entry| entry.length));
                format!("commit {:?}", store.commit(&claim, commit).await)
            }
            5 => format!("claim {:?}", store.claim(&key, self.lease()).await.map(|claim| self.keep(claim))),
            6 => format!("renew {:?}", store.renew(&claim, self.lease()).await),
            7 => format!("release {:?}", store.release(&claim).await),
            8 => format!("delete {:?}", store.delete(&claim).await),
            9 => {
                let message = Message::new(self.text(), self.text(), self.bytes());
                format!(
                    "post {:?} {:?}",
                    store.post(&key, &claim.incarnation, message).await,
                    store.inbox(&claim).await
                )
            }
            10 => {
                let range =
                    Range::new(self.pick(&[0, 0, 1, 2, u64::MAX]), self.limit()).with_payloads(self.dice.bool());
                format!("load {:?}", store.load(&key, &claim.incarnation, range).await)
            }
            11 | 12 => {
                let mut query = EntryQuery::default();
                (query.namespace, query.limit) = (key.namespace, self.limit());
                (query.status, query.workflow) = (self.maybe(|player| player.pick(&STATUSES)), self.maybe(Self::label));
                query.before = self.maybe(|_| entry.as_ref().map_or(u64::MAX, |entry| entry.order));
                query.updated_before = self.maybe(|player| player.pick(&[0, i64::MAX]));
                format!("list {:?}", store.list(&query).await.unwrap().into_iter().map(plain_entry).collect::<Vec<_>>())
            }
            _ => format!("due {:?} {:?}", store.count_due(&key.namespace).await, self.adopt_all().await),
        };
        format!("{answer} of {:?}", entry.map(plain_entry))
    }

    /// The queue keeps its order. Those that come before it may come in any.
    async fn adopt_all(&mut self) -> Vec<(bool, Key)> {
        let mut offer = Offer::default();
        (offer.namespace, offer.abilities) = (self.maybe(Self::label), self.several(4, Self::label));
        let mut adopted = Vec::new();
        while let Some(claim) = self.store.claim_due(&offer, LEASE).await.unwrap() {
            adopted.push((self.store.entry(&claim.key).await.unwrap().wake_at == Some(0), claim));
        }
        let before_the_queue = adopted.iter().take_while(|(is_queued, _)| !is_queued).count();
        adopted[..before_the_queue].sort_by_key(|(_, claim)| claim.incarnation.clone());
        for (_, claim) in &adopted {
            self.store.renew(claim, self.lease()).await.unwrap();
        }
        adopted.into_iter().map(|(is_queued, claim)| (is_queued, self.keep(claim).0)).collect()
    }

    fn words(&mut self, most: usize) -> Vec<String> {
        self.several(most, |player| player.pick(&["tea", "milk", "7", "知識"]).into())
    }

    fn block(&mut self) -> Block {
        let mut block = Block::new(self.label(), self.text(), self.text());
        (block.document_type, block.page_name, block.tags) = (self.label(), self.label(), self.several(3, Self::label));
        (block.words, block.created_at) = (self.words(6), self.dice.i64(-3..3));
        block.metadata.insert(self.text(), self.dice.u64(..).into());
        block
    }

    fn query(&mut self) -> BlockQuery {
        let mut query = BlockQuery::new(self.label(), self.limit());
        (query.document_type, query.page_name) = (self.maybe(Self::label), self.maybe(Self::label));
        (query.tag, query.without_tag) = (self.maybe(Self::label), self.maybe(Self::label));
        query.created_after = self.maybe(|player| player.dice.i64(-4..1));
        query.created_before = self.maybe(|player| player.dice.i64(-1..4));
        query.newest_first = self.dice.bool();
        query
    }

    async fn call_about_blocks(&mut self) -> String {
        let (store, namespace, mut query, id) = (self.store, &self.label(), self.query(), self.text());
        let standing = store.block(namespace, &query.kind, &id).await.unwrap();
        query.after = self.maybe(|_| standing.as_ref().map_or(0, |block| block.order));
        let answer = match self.dice.u8(..9) {
            0 => format!("insert {:?}", store.insert_block(namespace, self.block()).await.unwrap().map(plain_block)),
            1 | 2 => format!("put {:?}", store.put_block(namespace, self.block()).await),
            3 => format!("remove {:?}", store.delete_block(namespace, &query.kind, &id).await),
            4 => format!("replace {:?}", store.replace_blocks(namespace, &query, self.several(4, Self::block)).await),
            5 | 6 => format!("blocks {:?}", plain_blocks(store.blocks(namespace, &query).await)),
            7 => {
                let of_kind = BlockQuery::new(query.kind, query.limit);
                format!("rank {:?}", plain_blocks(store.search_blocks(namespace, &of_kind, &self.words(2)).await))
            }
            // Under a filter each store may judge in its own way how rare a word is.
            _ => {
                query.limit = usize::MAX;
                let mut found = plain_blocks(store.search_blocks(namespace, &query, &self.words(3)).await);
                found.sort_by_key(|block| block.id.clone());
                format!("search {found:?}")
            }
        };
        format!("{answer} beside {:?}", standing.map(plain_block))
    }
}

fn plain_entry(mut entry: Entry) -> Entry {
    (entry.order, entry.created_at, entry.updated_at, entry.lease_until) = (0, 0, 0, None);
    entry
}

fn plain_block(mut block: Block) -> Block {
    (block.order, block.words) = (0, Vec::new());
    block
}

fn plain_blocks(blocks: StoreResult<Vec<Block>>) -> Vec<Block> {
    blocks.unwrap().into_iter().map(plain_block).collect()
}

pub async fn compare(store: &(impl CheckpointStore + BlockStore), seed: u64) {
    let memory = MemoryStore::new();
    let (mut server, mut memory) = (Player::new(store, seed), Player::new(&memory, seed));
    let mut answers = String::new();
    for step in 0..STEPS {
        let expected = [memory.call_about_executions().await, memory.call_about_blocks().await];
        let got = [server.call_about_executions().await, server.call_about_blocks().await];
        assert_eq!(got, expected, "seed {seed}, step {step}");
        answers.extend(expected);
    }
    for telling in
        ["commit Ok", "Err(Fenced", "Err(Owned", "Err(MessagesWaiting", "(true, Key", "(false, Key", "rank [B"]
    {
        assert!(answers.contains(telling), "seed {seed} never led to `{telling}`");
    }
}
