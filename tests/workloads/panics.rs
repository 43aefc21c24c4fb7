// Panics in every third call and recovers, in the main thread and then in one that dies of it.
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

static STEPS: AtomicUsize = AtomicUsize::new(0);
static DROPS: AtomicUsize = AtomicUsize::new(0);

struct Guard;

impl Drop for Guard {
    fn drop(&mut self) {
        panic_dropped();
    }
}

#[no_mangle]
#[inline(never)]
pub fn panic_dropped() {
    DROPS.fetch_add(1, Relaxed);
}

#[no_mangle]
#[inline(never)]
pub fn panic_step(round: usize) -> usize {
    STEPS.fetch_add(1, Relaxed);
    let _guard = Guard;
    assert!(round % 3 != 0, "round {}", round);
    round
}

fn main() {
    std::panic::set_hook(Box::new(|_| {}));
    let sum: usize = (0..90).filter_map(|i| std::panic::catch_unwind(|| panic_step(i)).ok()).sum();
    let died = std::thread::spawn(|| panic_step(0)).join().is_err();
    println!("sum {sum}\ndied {died}");
    println!("calls panic_step {}", STEPS.load(Relaxed));
    println!("calls panic_dropped {}", DROPS.load(Relaxed));
}
