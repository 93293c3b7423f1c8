//! No command, flag, alias, value or variable of the first release has gone.

use std::collections::{BTreeMap, BTreeSet};

use clap::{Arg, Command, CommandFactory};

use super::{Cli, help};

/// The words that each command takes, by the words that lead to it. Those of `wmcp` itself hold for every command.
fn surface(command: &Command, way: &str, found: &mut BTreeMap<String, BTreeSet<String>>) {
    found.insert(way.into(), command.get_arguments().flat_map(words_of).collect());
    for inner in command.get_subcommands() {
        for name in std::iter::once(inner.get_name()).chain(inner.get_all_aliases()) {
            surface(inner, &format!("{way} {name}"), found);
        }
    }
}

fn words_of(flag: &Arg) -> Vec<String> {
    let names = flag.get_long().into_iter().chain(flag.get_all_aliases().unwrap_or_default());
    let equals = if flag.get_action().takes_values() { "=" } else { "" };
    let mut words: Vec<String> = names.map(|name| format!("--{name}{equals}")).collect();
    words.extend(flag.get_short().map(|letter| format!("-{letter}{equals}")));
    words.extend(flag.get_env().map(|name| format!("${}", name.display())));
    for value in flag.get_possible_values() {
        let name = flag.get_long().unwrap_or_default();
        words.extend(value.get_name_and_aliases().map(|value| format!("--{name}={value}")));
    }
    words
}

#[test]
fn every_word_of_the_first_release_is_still_taken() {
    let mut command = help::without_unheeded_flags(Cli::command());
    command.build();
    let mut present = BTreeMap::new();
    surface(&command, "wmcp", &mut present);
    let lines = include_str!("../../tests/released/words.txt").lines();
    let released: BTreeMap<&str, &str> = lines.filter_map(|line| line.split_once(':')).collect();

    assert!(released.len() > 40);
    for (way, own) in &released {
        let words = own.split_whitespace().chain(released["wmcp"].split_whitespace());
        let gone: Vec<&str> = words.filter(|word| !present[*way].contains(*word)).collect();
        assert!(gone.is_empty(), "{way} has lost {gone:?}");
    }
}
