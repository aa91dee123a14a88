//! A pipeline in plain words.

use outfold_engine::controller::Operator;
use outfold_engine::graph::{Graph, Node, Step};
use serde_json::Value;

use crate::is_outside;
use crate::text::{capitalised, count, list, name, setting};

/// A longer sentence helps nobody.
const MAX_BYTES: usize = 700;

/// One sentence for the graph of one candidate.
pub fn sentence(graph: &Graph) -> String {
    // Per node, a phrase for each step up to it, unless they are too long.
    let mut told: Vec<Option<Vec<String>>> = Vec::new();
    for node in &graph.nodes {
        let before: Option<Vec<&[String]>> = flowing_in(node).iter().map(|&input| told[input].as_deref()).collect();
        let phrases = before.map(|before| [merged(&before), step(graph, &node.step).into_iter().collect()].concat());
        told.push(phrases.filter(|phrases| phrases.iter().map(String::len).sum::<usize>() <= MAX_BYTES));
    }
    match told.pop().flatten() {
        Some(phrases) => format!("{}.", capitalised(&phrases.join(", then ").replace(";, then", "; then"))),
        None => {
            let models = graph.nodes.iter().filter(|node| matches!(node.step, Step::Model { .. })).count();
            format!("A pipeline of {} with {}.", count(graph.nodes.len() - 1, "step"), count(models, "model"))
        }
    }
}

/// What some branches share, and then one phrase for the rest of them.
fn merged(branches: &[&[String]]) -> Vec<String> {
    let [first, _, ..] = branches else { return branches.concat() };
    let shared =
        (0..first.len()).take_while(|&at| branches.iter().all(|branch| branch.get(at) == first.get(at))).count();
    let branch = |(phrases, number): (&&[String], usize)| match &phrases[shared..] {
        [] => format!(" ({number}) no further step;"),
        own => format!(" ({number}) {};", list(own.iter().cloned(), usize::MAX)),
    };
    let rest = format!("{} branches:{}", branches.len(), branches.iter().zip(1..).map(branch).collect::<String>());
    [&first[..shared], &[rest]].concat()
}

/// The inputs whose values a node uses. A plain stack reads its first input only to learn the rows.
pub fn flowing_in(node: &Node) -> &[usize] {
    &node.inputs[usize::from(matches!(node.step, Step::Stack { with_features: false, .. }))..]
}

fn step(graph: &Graph, step: &Step) -> Option<String> {
    let of = |id: &usize| operator(&graph.operators[*id]);
    Some(match step {
        Step::Input => return None,
        Step::Source { id } => format!("the source “{}”", name(id)),
        Step::Transform { operator } => of(operator),
        Step::Augment { count: 1, .. } => "one perturbed copy of each training row".to_owned(),
        Step::Augment { count, .. } => format!("{count} perturbed copies of each training row"),
        Step::Tag { name: tag, .. } => format!("tagging rows as “{}”", name(tag)),
        Step::Exclude { .. } => "outliers left out of training".to_owned(),
        Step::Partition { .. } => format!("the rows {}", graph.describe_step(step)),
        Step::Join { .. } => "the columns put side by side".to_owned(),
        Step::Concat => "the rows put together again".to_owned(),
        Step::Model { operator, target_steps } if target_steps.is_empty() => of(operator),
        Step::Model { operator, .. } => format!("{} on transformed targets", of(operator)),
        Step::Stack { with_features, keep } => {
            let whose = keep.map_or(String::new(), |keep| format!(" of the best {}", keep.count));
            format!(
                "the out-of-fold predictions{whose} {}",
                if *with_features { "added as features" } else { "as features" }
            )
        }
    })
}

fn operator(operator: &Operator) -> String {
    let number = |key: &str| operator.params.get(key).and_then(Value::as_f64);
    let counted = |method: &str, key, noun| match number(key) {
        Some(value) if value >= 1.0 => format!("{method} with {}", count(value as usize, noun)),
        _ => method.to_owned(),
    };
    let tuned = |method: &str, key| match number(key) {
        Some(value) => format!("{method} with {key} {}", setting(value)),
        None => method.to_owned(),
    };
    let plain = match &*operator.name {
        "SavitzkyGolay" => {
            let effect = match number("deriv").unwrap_or(0.0) as usize {
                0 => "smoothing".to_owned(),
                1 => "first derivative".to_owned(),
                2 => "second derivative".to_owned(),
                order => format!("derivative of order {order}"),
            };
            return format!("a Savitzky–Golay {effect} over {} points", number("window_length").unwrap_or(0.0));
        }
        "PLSRegression" => return counted("PLS regression", "n_components", "component"),
        "PLSDA" => return counted("PLS discriminant analysis", "n_components", "component"),
        "PCA" => return counted("principal component analysis", "n_components", "component"),
        "KNeighborsRegressor" => return counted("nearest-neighbour regression", "n_neighbors", "neighbour"),
        "KNeighborsClassifier" => return counted("a nearest-neighbour vote", "n_neighbors", "neighbour"),
        "RandomForestRegressor" | "RandomForestClassifier" => {
            return counted("a random forest", "n_estimators", "tree");
        }
        "Ridge" => return tuned("ridge regression", "alpha"),
        "Lasso" => return tuned("lasso regression", "alpha"),
        "ElasticNet" => return tuned("elastic-net regression", "alpha"),
        "KernelRidge" => return tuned("kernel ridge regression", "alpha"),
        "LogisticRegression" => return tuned("logistic regression", "C"),
        "LinearRegression" => "least-squares regression",
        "LinearDiscriminantAnalysis" => "linear discriminant analysis",
        "SNV" => "standard normal variate (SNV)",
        "RobustSNV" => "robust standard normal variate",
        "MSC" => "multiplicative scatter correction (MSC)",
        "EMSC" => "extended multiplicative scatter correction (EMSC)",
        "Detrend" => "detrending",
        "AsLS" => "baseline removal by asymmetric least squares",
        "FirstDerivative" => "a first derivative",
        "SecondDerivative" => "a second derivative",
        "Gaussian" => "a Gaussian filter",
        "Haar" => "a Haar wavelet transform",
        "StandardScaler" => "standardising each column",
        "MinMaxScaler" => "scaling each column to a fixed range",
        "RobustScaler" => "scaling each column by its quantiles",
        "Crop" => "cropping",
        "Resample" | "ResampleTransformer" => "resampling",
        "Absorbance" | "ReflectanceToAbsorbance" => "conversion to absorbance",
        "LogTransform" => "a logarithm",
        "SelectKBest" => "keeping the columns most related to the target",
        "VIPSelector" => "keeping the columns of highest VIP",
        other if is_outside(operator) => return format!("the outside operator {}", name(other)),
        other => other,
    };
    plain.to_owned()
}
