//! A Rust program to profile: hashing, sorting and formatting, mostly in the standard library.
use std::collections::{BTreeMap, HashMap};

#[inline(never)]
fn make_words(count: u64) -> Vec<String> {
    (0..count)
        .map(|i| format!("{:x}", i.wrapping_mul(2_654_435_761) % 100_003))
        .collect()
}

#[inline(never)]
fn count_words(words: &[String]) -> HashMap<&str, u32> {
    let mut counts = HashMap::new();
    for word in words {
        *counts.entry(word.as_str()).or_insert(0) += 1;
    }
    counts
}

fn main() {
    let mut total = 0;
    for _ in 0..12 {
        let mut words = make_words(400_000);
        total += count_words(&words).into_iter().collect::<BTreeMap<_, _>>().len();
        words.sort();
    }
    println!("{}", total);
}
