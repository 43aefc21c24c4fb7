// Truth: nearly all the time is in the generic method rust_names::sieve::Counter<T>::spin.
mod sieve {
    pub struct Counter<T>(pub T);

    impl<T: Copy> Counter<T> {
        #[inline(never)]
        pub fn spin(&self) {
            for _ in 0..1_000_000 {
                unsafe { std::ptr::read_volatile(&self.0) };
            }
        }
    }
}

fn main() {
    let start = std::time::Instant::now();
    while start.elapsed().as_millis() < 400 {
        sieve::Counter(7u64).spin();
    }
}
