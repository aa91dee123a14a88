//! A candidate's pipeline as one readable line.

use foldhash::HashMap;
use outfold_data::Predicate;
use outfold_data::predicate::{Comparison, Scalar};
use serde_json::Value;

use super::{AugmenterChoice, Graph, Layout, NodeId, OperatorId, Step};

/// Descriptions are cut near this many bytes.
const MAX_LENGTH: usize = 10_000;

/// Such as `Ridge(alpha=0.1)`.
pub fn operator_text<'a>(name: &str, params: impl Iterator<Item = (&'a String, &'a Value)>) -> String {
    let text = |(name, value): (&String, &Value)| match value {
        Value::String(text) => format!("{name}={text}"),
        _ => format!("{name}={value}"),
    };
    let params: Vec<String> = params.map(text).collect();
    if params.is_empty() { name.to_owned() } else { format!("{name}({})", params.join(", ")) }
}

impl Graph {
    /// Such as `SNV > stack(PLSRegression(n_components=7) | Detrend > Ridge) > Ridge(alpha=0.1)`.
    pub fn describe(&self, output: NodeId) -> String {
        // Per node, the last node that every path to it passes through. Its branches are told from there.
        let mut forks: HashMap<NodeId, NodeId> = HashMap::default();
        for node in self.ancestors(output) {
            let meet = |mut a: NodeId, mut b: NodeId| {
                while a != b {
                    (a, b) = (a.min(b), forks[&a.max(b)]);
                }
                a
            };
            let fork = self.nodes[node].inputs.iter().copied().reduce(meet).unwrap_or(node);
            forks.insert(node, fork);
        }
        let mut line = String::new();
        self.write_path(&forks, 0, output, &mut line);
        if line.len() > MAX_LENGTH {
            line.truncate(line.floor_char_boundary(MAX_LENGTH));
            line.push('…');
        }
        line
    }

    /// One step, as [`describe`](Self::describe) writes it.
    pub fn describe_step(&self, step: &Step) -> String {
        step_text(step, |operator| self.operator_text(operator, None))
    }

    /// Writes the steps after `from`, up to and including `to`.
    fn write_path(&self, forks: &HashMap<NodeId, NodeId>, from: NodeId, to: NodeId, line: &mut String) {
        let path: Vec<NodeId> =
            std::iter::successors(Some(to), |node| Some(forks[node])).take_while(|&node| node > from).collect();
        if path.is_empty() {
            line.push_str("unchanged");
        }
        for (position, &id) in path.iter().rev().enumerate() {
            if line.len() > MAX_LENGTH {
                return;
            }
            let node = &self.nodes[id];
            line.push_str(if position > 0 { " > " } else { "" });
            line.push_str(&self.describe_step(&node.step));
            if node.inputs.len() > 1 {
                let rows_only = matches!(node.step, Step::Stack { with_features: false, .. });
                for (position, &input) in node.inputs[usize::from(rows_only)..].iter().enumerate() {
                    line.push_str(if position > 0 { " | " } else { "(" });
                    self.write_path(forks, forks[&id], input, line);
                }
                line.push(')');
            }
        }
    }

    /// With `along_path`, that stands for the value of the operator's path parameter.
    pub(super) fn operator_text(&self, id: OperatorId, along_path: Option<&Value>) -> String {
        let operator = &self.operators[id];
        let mut params: Vec<(&String, &Value)> = match self.written.get(id) {
            Some(names) => names.iter().filter_map(|name| operator.params.get_key_value(name)).collect(),
            None => operator.params.iter().collect(),
        };
        if let (Some(path), Some(values)) = (&operator.traits.path, along_path) {
            params.retain(|(name, _)| *name != path);
            params.insert(0, (path, values));
        }
        operator_text(&operator.name, params.into_iter())
    }
}

pub(super) fn step_text(step: &Step, text_of: impl Fn(OperatorId) -> String) -> String {
    let list = |operators: &[OperatorId], between: &str| {
        operators.iter().map(|&id| text_of(id)).collect::<Vec<_>>().join(between)
    };
    match step {
        Step::Input => "input".to_owned(),
        Step::Source { id } => format!("source {id}"),
        Step::Transform { operator } => text_of(*operator),
        Step::Augment { operators, count, choice } => {
            let between = if *choice == AugmenterChoice::All { ", " } else { " or " };
            format!("augment({count} x {})", list(operators, between))
        }
        Step::Tag { name, filter } => format!("tag({name}: {})", text_of(*filter)),
        Step::Exclude { filters, all } => format!("exclude({})", list(filters, if *all { " and " } else { " or " })),
        Step::Partition { keep } => format!("where {}", condition_text(keep)),
        Step::Join { layout: Layout::Blocks } => "layers".to_owned(),
        Step::Join { layout: Layout::PerSource } => "join_per_source".to_owned(),
        Step::Join { layout: Layout::Single } => "join".to_owned(),
        Step::Concat => "concat".to_owned(),
        Step::Model { operator, target_steps } if target_steps.is_empty() => text_of(*operator),
        Step::Model { operator, target_steps } => format!("{} [y: {}]", text_of(*operator), list(target_steps, " > ")),
        Step::Stack { with_features, keep } => {
            let name = if *with_features { "stack_with_features" } else { "stack" };
            match keep {
                Some(keep) => format!("{name}[best {} by {}]", keep.count, keep.metric.name()),
                None => name.to_owned(),
            }
        }
    }
}

fn condition_text(predicate: &Predicate) -> String {
    let scalar = |value: &Scalar| match value {
        Scalar::Number(number) => number.to_string(),
        Scalar::Text(text) => text.clone(),
    };
    let group = |parts: &[Predicate], between| {
        format!("({})", parts.iter().map(condition_text).collect::<Vec<_>>().join(between))
    };
    match predicate {
        Predicate::Compare { column, op, value } => {
            let op = match op {
                Comparison::Eq => "=",
                Comparison::Ne => "!=",
                Comparison::Lt => "<",
                Comparison::Le => "<=",
                Comparison::Gt => ">",
                Comparison::Ge => ">=",
            };
            format!("{column}{op}{}", scalar(value))
        }
        Predicate::In { column, values } => {
            format!("{column} in [{}]", values.iter().map(scalar).collect::<Vec<_>>().join(", "))
        }
        Predicate::HasTag(tag) => tag.clone(),
        Predicate::And(parts) => group(parts, " and "),
        Predicate::Or(parts) => group(parts, " or "),
        Predicate::Not(part) => format!("not {}", condition_text(part)),
    }
}
