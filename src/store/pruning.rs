//! Writes a dictionary out afresh: whole, to mend it, or without the keys that no longer have a cell.

use std::sync::Arc;

use super::Store;
use super::dictionary::{Dictionary, Field};
use super::dictionary_log::DictionaryLog;
use super::error::Result;
use super::file_name::FileName;
use super::table::Table;

impl Store {
    /// Forgets the keys that are in no store file, and the fields whose scope none of the others has. Returns how many
    /// keys went. Ids change, so it is for the time before anybody else holds the table.
    pub fn prune_dictionary(&mut self, name: &str, scope_of: impl Fn(&[u8]) -> &[u8]) -> Result<u32> {
        // The WAL is the only thing on disk that uses the ids.
        self.flush()?;
        let Some(old) = self.table(name) else { return Ok(0) };
        let (dictionary, mut scopes) = (Dictionary::default(), hashbrown::HashSet::<Box<[u8]>>::new());
        for file in old.files() {
            file.for_each_piece(|key, _, _| {
                dictionary.keys.intern(key);
                scopes.get_or_insert_with(scope_of(key), |scope| scope.into());
            })?;
        }
        let forgotten = old.dictionary.keys.count().saturating_sub(dictionary.keys.count());
        if forgotten > 0 {
            for field in (0..).map_while(|id| old.dictionary.field(id)).filter(|field| scopes.contains(field.scope)) {
                dictionary.fields.intern(&Field::definition(field));
            }
            let log = self.log_afresh(&dictionary)?;
            let table = Table::new(&self.context, old.manifest_entry(), old.regions().to_vec(), dictionary, log);
            self.tables.write().insert(name.to_owned(), Arc::new(table));
            self.commit_dictionary(old.dictionary_id())?;
        }
        Ok(forgotten)
    }

    pub(super) fn rewrite_dictionary(&self, table: &Table) -> Result<()> {
        let log = self.log_afresh(&table.dictionary)?;
        let old = std::mem::replace(&mut *table.dictionary_log.lock(), log);
        self.commit_dictionary(old.entry.id)
    }

    fn log_afresh(&self, dictionary: &Dictionary) -> Result<DictionaryLog> {
        let mut log = DictionaryLog::new(self.context.next_number());
        log.catch_up(&self.context, dictionary).inspect_err(|_| self.discard_dictionary(log.entry.id))?;
        Ok(log)
    }

    /// If it fails, both logs stay. The first write settles which counts, since its segment goes into the manifest.
    fn commit_dictionary(&self, old_id: u64) -> Result<()> {
        self.write_node_manifest(&mut self.node.lock(), None)?;
        self.discard_dictionary(old_id);
        Ok(())
    }

    pub(super) fn discard_dictionary(&self, id: u64) {
        let names = FileName::list(&*self.context.disk).unwrap_or_default();
        names.into_iter().filter(|name| name.is_of_dictionary(id)).for_each(|name| self.context.discard(name));
    }
}
