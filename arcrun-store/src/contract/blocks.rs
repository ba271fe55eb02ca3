//! The contract of [`BlockStore`].

use arcrun_core::store::{Block, BlockQuery, BlockStore};
use futures_util::future::join_all;

/// Checks every promise of [`BlockStore`].
pub async fn check_block_store(store: &dyn BlockStore) {
    super::run_checks!(store:
        a_block_comes_back_as_it_went_in,
        of_racing_inserts_one_wins,
        blocks_are_listed_in_order,
        racing_writers_see_each_other,
        blocks_are_found_by_their_words_until_they_are_replaced,
        a_replacement_may_hold_many_blocks_of_several_kinds,
    );
}

async fn racing_writers_see_each_other(store: &dyn BlockStore) {
    a_writer_sees_every_block_before_its_own(store, store, "contract-places").await;
    if let Some(unsynced) = store.unsynced() {
        a_writer_sees_every_block_before_its_own(&*unsynced, store, "contract-unsynced").await;
    }
}

async fn a_replacement_may_hold_many_blocks_of_several_kinds(store: &dyn BlockStore) {
    let blocks = Vec::from_iter((0..2_000).rev().map(|id| Block::new(["even", "odd"][id % 2], id.to_string(), "")));
    store.replace_blocks("contract-many", &BlockQuery::new("even", 0), blocks).await.unwrap();
    let odd = store.blocks("contract-many", &BlockQuery::new("odd", usize::MAX)).await.unwrap();
    assert!(
        odd.iter().map(|block| block.id.parse()).eq((0..1_000).rev().map(|half| Ok(2 * half + 1))),
        "in their order"
    );
}

async fn a_block_comes_back_as_it_went_in(store: &dyn BlockStore) {
    let (namespace, id) = ("contract-block", "odd ' \" {id} : * 名字");
    let mut block = Block::new("note", id, "\u{feff}line\r\n\0知識庫");
    (block.page_name, block.created_at) = ("page".into(), 42);
    (block.document_type, block.tags) = ("memo".into(), vec!["a \" b".into()]);
    block.metadata.insert("size".into(), u64::MAX.into());
    assert_eq!(store.insert_block(namespace, block.clone()).await, Ok(None));

    let stored = store.block(namespace, "note", id).await.unwrap().unwrap();
    block.order = stored.order;
    assert_eq!(stored, block);
    assert_eq!(store.block(namespace, "other kind", id).await, Ok(None));
    assert_eq!(store.block("contract-block-elsewhere", "note", id).await, Ok(None));
    assert_eq!(store.delete_block("contract-block-elsewhere", "note", id).await, Ok(false));

    let mut replacement = Block::new("note", id, "new");
    assert_eq!(store.insert_block(namespace, replacement.clone()).await, Ok(Some(block)), "an insert replaces nothing");
    store.put_block(namespace, replacement.clone()).await.unwrap();
    replacement.order = stored.order;
    assert_eq!(store.block(namespace, "note", id).await, Ok(Some(replacement)));

    assert_eq!(store.delete_block(namespace, "note", id).await, Ok(true));
    assert_eq!(store.delete_block(namespace, "note", id).await, Ok(false));
    assert_eq!(store.block(namespace, "note", id).await, Ok(None));
}

async fn of_racing_inserts_one_wins(store: &dyn BlockStore) {
    let inserts = (0..8).map(|racer| store.insert_block("contract-race", Block::new("key", "k", racer.to_string())));
    let losers: Vec<_> = join_all(inserts).await.into_iter().filter_map(Result::unwrap).collect();
    let stored = store.block("contract-race", "key", "k").await.unwrap().unwrap();
    assert_eq!(losers, vec![stored; 7]);
}

/// Limits and events rest on this: each racer learns a place in the order that no other has.
async fn a_writer_sees_every_block_before_its_own(writer: &dyn BlockStore, reader: &dyn BlockStore, namespace: &str) {
    const RACERS: usize = 32;
    let race = async |racer: usize| {
        let (mut block, mut page) = (Block::new("place", racer.to_string(), ""), BlockQuery::new("place", usize::MAX));
        (block.page_name, page.page_name) = ("key".into(), Some("key".into()));
        writer.put_block(namespace, block.clone()).await.unwrap();
        reader.blocks(namespace, &page).await.unwrap().iter().position(|stored| stored.id == block.id).unwrap()
    };
    let mut places = join_all((0..RACERS).map(race)).await;
    places.sort_unstable();
    assert_eq!(places, Vec::from_iter(0..RACERS));
}

async fn blocks_are_listed_in_order(store: &dyn BlockStore) {
    for (kind, id, page) in
        [("note", "c", "p"), ("note", "a", "q"), ("other", "x", "p"), ("note", "b", "p"), ("note", "c", "p")]
    {
        let mut block = Block::new(kind, id, "");
        (block.page_name, block.document_type, block.tags) = (page.into(), id.into(), vec![page.into(), "all".into()]);
        block.created_at = if id == "b" { 2 } else { 1 };
        store.put_block("contract-list", block).await.unwrap();
    }
    let list = async |narrow: &dyn Fn(&mut BlockQuery)| {
        let mut query = BlockQuery::new("note", 10);
        narrow(&mut query);
        store.blocks("contract-list", &query).await.unwrap().iter().map(|block| block.id.as_str()).collect::<String>()
    };
    let middle = store.block("contract-list", "note", "a").await.unwrap().map(|block| block.order);
    assert_eq!(list(&|_| {}).await, "cab");
    assert_eq!(list(&|query| query.limit = 2).await, "ca");
    assert_eq!(list(&|query| query.after = middle).await, "b");
    assert_eq!(list(&|query| query.newest_first = true).await, "bac");
    assert_eq!(list(&|query| (query.newest_first, query.after) = (true, middle)).await, "c");
    assert_eq!(list(&|query| query.page_name = Some("p".into())).await, "cb");
    assert_eq!(list(&|query| query.document_type = Some("a".into())).await, "a");
    assert_eq!(list(&|query| query.tag = Some("q".into())).await, "a");
    assert_eq!(list(&|query| (query.tag, query.without_tag) = (Some("all".into()), Some("q".into()))).await, "cb");
    assert_eq!(list(&|query| query.created_after = Some(1)).await, "b");
    assert_eq!(list(&|query| query.created_before = Some(2)).await, "ca");
    assert_eq!(store.blocks("contract-list-none", &BlockQuery::new("note", 10)).await, Ok(Vec::new()));
}

async fn blocks_are_found_by_their_words_until_they_are_replaced(store: &dyn BlockStore) {
    let split = |words: &str| words.split(' ').map(String::from).collect::<Vec<_>>();
    let block = |id: &str, page: &str, words: &str| {
        let mut block = Block::new("note", id, "");
        (block.page_name, block.words) = (page.into(), split(words));
        block
    };
    let of_page = |page: Option<&str>| {
        let mut query = BlockQuery::new("note", 10);
        query.page_name = page.map(Into::into);
        query
    };
    let search = async |namespace: &str, page, words: &str| {
        let found = store.search_blocks(namespace, &of_page(page), &split(words)).await.unwrap();
        found.iter().map(|block| block.id.as_str()).collect::<String>()
    };
    let namespace = "contract-search";
    for (id, page, words) in [
        ("a", "p", "tea x x x"),
        ("b", "p", "tea tea x x"),
        ("c", "q", "知識 or x x"),
        ("d", "q", "x"),
        ("e", "q", "x"),
    ] {
        store.put_block(namespace, block(id, page, words)).await.unwrap();
    }
    assert_eq!(search(namespace, None, "tea").await, "ba");
    assert_eq!(
        search(namespace, None, "知識 or tea").await,
        "cba",
        "rare words count for more, and none is an operator"
    );
    assert_eq!(search(namespace, Some("q"), "知識 tea").await, "c");
    assert_eq!(search("contract-search-none", None, "tea").await, "");

    store.put_block(namespace, block("c", "q", "milk")).await.unwrap();
    store.replace_blocks(namespace, &of_page(Some("p")), vec![block("f", "p", "tea")]).await.unwrap();
    assert_eq!(search(namespace, None, "知識 tea").await, "f");
    assert_eq!(store.blocks(namespace, &of_page(None)).await.unwrap().len(), 4);
    store.delete_block(namespace, "note", "f").await.unwrap();
    store.put_block(namespace, Block::new("note", "g", "")).await.unwrap();
    assert_eq!(search(namespace, None, "tea milk").await, "c");
}
