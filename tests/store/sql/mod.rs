//! SQL as a typed argument, and tools that are bound to SQLite or PostgreSQL.

/// Makes two tests of each function.
macro_rules! on_both_databases {
    ($($test:ident,)*) => {
        mod sqlite {
            $(#[test] fn $test() { super::$test(&mut crate::sql::shop::Shop::sqlite()) })*
        }
        mod postgres {
            $(#[test] fn $test() { super::$test(&mut crate::sql::shop::Shop::postgres()) })*
        }
    };
}

mod chains;
mod reading;
mod shop;
mod tasks;
