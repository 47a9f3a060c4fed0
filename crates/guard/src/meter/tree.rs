//! A decision tree that splits by Gini impurity. It is grown and asked in one walk, as it is never asked again.

/// Bounds the time of a fit.
const MAX_DEPTH: usize = 32;

/// A case's features, and its class.
type Example<'a> = (&'a [f64], u32);

/// The class of each unseen row. With nothing known, that is 0.
pub(super) fn guess(known: &[Vec<f64>], classes: &[u32], unseen: &[Vec<f64>]) -> Vec<u32> {
    let examples = Vec::from_iter(known.iter().map(Vec::as_slice).zip(classes.iter().copied()));
    let (mut guessed, mut pending) = (vec![0; unseen.len()], vec![(examples, Vec::from_iter(0..unseen.len()), 0)]);
    while let Some((examples, asked, depth)) = pending.pop() {
        let counts = count(&examples);
        let may_split = depth < MAX_DEPTH && !asked.is_empty() && !counts.contains(&examples.len());
        if let Some((feature, cut)) = may_split.then(|| best_split(&examples, &counts)).flatten() {
            let (low, high) = examples.into_iter().partition(|(row, _)| row[feature] <= cut);
            let (asked_low, asked_high) = asked.into_iter().partition(|place| unseen[*place][feature] <= cut);
            pending.extend([(low, asked_low, depth + 1), (high, asked_high, depth + 1)]);
        } else {
            let commonest = (0..counts.len()).max_by_key(|class| counts[*class]).unwrap_or(0);
            asked.into_iter().for_each(|place| guessed[place] = commonest as u32);
        }
    }
    guessed
}

/// By class.
fn count(examples: &[Example<'_>]) -> Vec<usize> {
    let mut counts = vec![0; examples.iter().map(|(_, class)| *class as usize + 1).max().unwrap_or(0)];
    examples.iter().for_each(|(_, class)| counts[*class as usize] += 1);
    counts
}

/// A feature, and where to cut it. `None` if the examples do not differ.
fn best_split(examples: &[Example<'_>], counts: &[usize]) -> Option<(usize, f64)> {
    let (mut best, mut best_purity) = (None, 0.0);
    for feature in 0..examples.first()?.0.len() {
        let mut column = Vec::from_iter(examples.iter().map(|(row, class)| (row[feature], *class)));
        column.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let mut below = vec![0; counts.len()];
        for (size, [(value, class), (next, _)]) in (1..).zip(column.array_windows()) {
            below[*class as usize] += 1;
            if value == next {
                continue;
            }
            let above = counts.iter().zip(&below).map(|(all, below)| all - below);
            let purity = purity(below.iter().copied(), size) + purity(above, examples.len() - size);
            if purity > best_purity {
                (best, best_purity) = (Some((feature, value.midpoint(*next))), purity);
            }
        }
    }
    best
}

/// One less the Gini impurity, weighed by size.
fn purity(counts: impl Iterator<Item = usize>, size: usize) -> f64 {
    counts.map(|count| count * count).sum::<usize>() as f64 / size as f64
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_rule_of_categories_alone_is_learnt_in_any_order() {
        let rows = [[0.0, 0.0], [0.0, 1.0], [1.0, 1.0], [1.0, 0.0]].map(Vec::from);
        for classes in [[0, 1, 0, 1], [0, 1, 1, 1], [2, 0, 0, 1], [1, 1, 1, 1]] {
            assert_eq!(super::guess(&rows, &classes, &rows), classes);
        }
    }
}
