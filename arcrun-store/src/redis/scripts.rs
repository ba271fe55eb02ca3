//! The Lua scripts. Each is some files of `lua/`, and a call of one of their functions.

use std::sync::LazyLock;

/// Redis checks these before a script starts, so a full or read-only server never stops one halfway.
const READS: &str = "#!lua flags=no-writes";
const WRITES: &str = "#!lua";
/// For what keeps leases alive or leads to freeing memory.
const WRITES_EVEN_IF_FULL: &str = "#!lua flags=allow-oom";

pub(super) struct Source {
    pub code: String,
    pub hash: String,
}

pub(super) type Script = LazyLock<Source>;

macro_rules! scripts {
    ($($name:ident: $flags:ident, $function:literal in $($file:literal),+;)*) => {$(
        pub(super) static $name: Script = LazyLock::new(|| {
            let files = [include_str!("lua/common.lua"), $(include_str!(concat!("lua/", $file, ".lua"))),+];
            let code = format!("{}\n{}\nreturn {}()", $flags, files.join("\n"), $function);
            Source { hash: redis::Script::new(&code).get_hash().into(), code }
        });
    )*};
}

scripts! {
    OPEN: WRITES_EVEN_IF_FULL, "open" in "format";

    NEXT_ORDER: WRITES, "next_order" in "execution", "journal";
    CREATE: WRITES, "create" in "execution", "journal";
    COMMIT: WRITES, "commit" in "execution", "journal";
    LOAD: READS, "load_records" in "execution", "journal";
    DELETE: WRITES_EVEN_IF_FULL, "delete" in "execution", "journal";
    ENTRY: READS, "entry" in "execution", "entries";
    LIST: READS, "list" in "execution", "entries";
    COUNT: READS, "count" in "execution", "entries";
    CLAIM: WRITES_EVEN_IF_FULL, "claim" in "execution", "claims";
    RENEW: WRITES_EVEN_IF_FULL, "renew" in "execution", "claims";
    RELEASE: WRITES_EVEN_IF_FULL, "release" in "execution", "claims";
    PEEK_DUE: READS, "peek_due" in "execution", "claims", "due";
    CLAIM_DUE: WRITES, "claim_due" in "execution", "claims", "due";
    DUE_WORKFLOWS: WRITES_EVEN_IF_FULL, "due_workflows" in "execution", "claims", "due";
    COUNT_DUE: READS, "count_due" in "execution", "claims", "due";
    POST: WRITES, "post" in "execution", "inbox";
    INBOX: READS, "inbox" in "execution", "inbox";
    PEEK_INBOX: READS, "peek_inbox" in "execution", "inbox";

    BLOCK: READS, "block" in "block_query";
    BLOCKS: READS, "blocks" in "block_query";
    SEARCH_BLOCKS: READS, "search_blocks" in "block_query", "search";
    INSERT_BLOCK: WRITES, "insert_block" in "block_query", "block_writes";
    PUT_BLOCK: WRITES, "put_block" in "block_query", "block_writes";
    REPLACE_BLOCKS: WRITES, "replace_blocks" in "block_query", "block_writes";
    DELETE_BLOCK: WRITES_EVEN_IF_FULL, "delete_block" in "block_query", "block_writes";

    SCAN_SHELVES: READS, "scan_shelves" in "execution", "whole";
    HIDDEN: READS, "hidden" in "execution", "whole";
    BACKDATE: WRITES, "backdate" in "execution", "whole";
}
