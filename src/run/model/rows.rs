//! A list that remembers what a step changed, so that the store writes only that and can undo it.

use std::collections::{BTreeMap, BTreeSet};
use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

pub trait RowId: Copy {
    fn from_index(index: usize) -> Self;
    fn index(self) -> usize;
}

#[derive(Clone, Debug, PartialEq)]
pub struct Rows<K, T> {
    rows: Vec<T>,
    saved: usize,
    before: BTreeMap<usize, T>,
    touched: Scratch<BTreeSet<usize>>,
    key: PhantomData<K>,
}

/// Bookkeeping that is no part of its owner's value.
#[derive(Clone, Debug, Default)]
pub(crate) struct Scratch<T>(pub T);

impl<T> PartialEq for Scratch<T> {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl<K, T> Default for Rows<K, T> {
    fn default() -> Self {
        Self { rows: Vec::new(), saved: 0, before: BTreeMap::new(), touched: Scratch::default(), key: PhantomData }
    }
}

impl<K: RowId, T: Clone + PartialEq> Rows<K, T> {
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub fn get(&self, id: K) -> Option<&T> {
        self.rows.get(id.index())
    }

    pub fn next_id(&self) -> K {
        K::from_index(self.rows.len())
    }

    pub fn push(&mut self, row: T) -> K {
        let id = self.next_id();
        self.rows.push(row);
        self.touched.0.insert(id.index());
        id
    }

    pub fn ids(&self) -> impl DoubleEndedIterator<Item = K> + use<K, T> {
        (0..self.rows.len()).map(K::from_index)
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (K, &T)> {
        self.rows.iter().enumerate().map(|(index, row)| (K::from_index(index), row))
    }

    pub fn values(&self) -> std::slice::Iter<'_, T> {
        self.rows.iter()
    }

    pub fn ids_where(&self, wanted: impl Fn(&T) -> bool) -> Vec<K> {
        self.iter().filter(|(_, row)| wanted(row)).map(|(id, _)| id).collect()
    }

    /// The rows that are new or differ from what was saved.
    pub fn changed(&self) -> impl Iterator<Item = (K, &T)> {
        let edited = self.before.iter().filter(|&(&index, old)| self.rows[index] != *old).map(|(&index, _)| index);
        edited.chain(self.saved..self.rows.len()).map(|index| (K::from_index(index), &self.rows[index]))
    }

    /// Whether the row is stored, as it is or as it was.
    pub fn is_saved(&self, id: K) -> bool {
        id.index() < self.saved
    }

    /// Takes in a row that is already stored. New rows must arrive in order.
    pub fn load(&mut self, id: K, row: T) {
        match self.rows.get_mut(id.index()) {
            Some(known) => *known = row,
            None => self.rows.push(row),
        }
        self.saved = self.rows.len();
        self.touched.0.insert(id.index());
    }

    /// The rows that may have changed in any way since this was last asked.
    pub(crate) fn take_touched(&mut self) -> Vec<K> {
        std::mem::take(&mut self.touched.0).range(..self.rows.len()).map(|&index| K::from_index(index)).collect()
    }

    pub(crate) fn mark_saved(&mut self) {
        self.saved = self.rows.len();
        self.before.clear();
    }

    pub(crate) fn undo(&mut self) {
        self.rows.truncate(self.saved);
        for (index, old) in std::mem::take(&mut self.before) {
            self.rows[index] = old;
            self.touched.0.insert(index);
        }
    }
}

impl<K: RowId, T> Index<K> for Rows<K, T> {
    type Output = T;

    fn index(&self, id: K) -> &T {
        &self.rows[id.index()]
    }
}

impl<K: RowId, T: Clone> IndexMut<K> for Rows<K, T> {
    fn index_mut(&mut self, id: K) -> &mut T {
        let index = id.index();
        if index < self.saved {
            self.before.entry(index).or_insert_with(|| self.rows[index].clone());
        }
        self.touched.0.insert(index);
        &mut self.rows[index]
    }
}
