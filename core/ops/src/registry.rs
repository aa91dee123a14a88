//! The list of built-in operators, and how a name and parameters become one.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use outfold_data::error::suggest;
use outfold_data::{Error, Result, Task};
use outfold_engine::controller::{Kind, Operator, Params, Traits};
use outfold_engine::language::Listing;
use schemars::{JsonSchema, Schema};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::operator::{Filter, Model, Parameters, Transform, invalid, require};
use crate::{augmenters, filters, models, transforms};

/// Every built-in operator.
pub fn entries() -> &'static [Entry] {
    static ENTRIES: LazyLock<Vec<Entry>> = LazyLock::new(|| {
        vec![
            // Transforms
            transform::<transforms::scatter::Snv>("SNV", &["StandardNormalVariate"]),
            transform::<transforms::scatter::Msc>("MSC", &["MultiplicativeScatterCorrection"]),
            transform::<transforms::savitzky_golay::SavitzkyGolay>("SavitzkyGolay", &[]),
            transform::<transforms::detrend::Detrend>("Detrend", &[]),
            transform::<transforms::scalers::StandardScaler>("StandardScaler", &[]),
            transform::<transforms::scalers::MinMaxScaler>("MinMaxScaler", &[]),
            transform::<transforms::derivative::FirstDerivative>("FirstDerivative", &[]),
            transform::<transforms::derivative::SecondDerivative>("SecondDerivative", &[]),
            transform::<transforms::gaussian::Gaussian>("Gaussian", &[]),
            transform::<transforms::haar::Haar>("Haar", &[]),
            transform::<transforms::resample::Crop>("Crop", &["CropTransformer"]),
            transform::<transforms::resample::Resampler>("Resample", &["Resampler"]),
            transform::<transforms::resample::ResampleTransformer>("ResampleTransformer", &[]),
            transform::<transforms::emsc::Emsc>("EMSC", &["ExtendedMultiplicativeScatterCorrection"]),
            transform::<transforms::robust::RobustSnv>("RobustSNV", &["RobustStandardNormalVariate", "RNV"]),
            transform::<transforms::baseline::AslsBaseline>("AsLS", &["ASLSBaseline", "ASLS"]),
            transform::<transforms::logarithm::ToAbsorbance>("Absorbance", &["ToAbsorbance"]),
            transform::<transforms::logarithm::ReflectanceToAbsorbance>("ReflectanceToAbsorbance", &[]),
            transform::<transforms::logarithm::LogTransform>("LogTransform", &["Log"]),
            transform::<transforms::robust::RobustScaler>("RobustScaler", &[]),
            transform::<transforms::pca::Pca>("PCA", &[]),
            transform::<transforms::selection::SelectKBest>("SelectKBest", &[]),
            transform::<transforms::selection::VipSelector>("VIPSelector", &["VIP"]),
            // Regression
            regressor::<models::pls::PlsRegression>("PLSRegression", &[]),
            regressor::<models::ridge::Ridge>("Ridge", &[]),
            regressor::<models::linear_regression::LinearRegression>("LinearRegression", &[]),
            regressor::<models::elastic_net::ElasticNet>("ElasticNet", &[]),
            regressor::<models::elastic_net::Lasso>("Lasso", &[]),
            regressor::<models::kernel_ridge::KernelRidge>("KernelRidge", &[]),
            regressor::<models::neighbors::KNeighbors>("KNeighborsRegressor", &[]),
            regressor::<models::forest::RandomForestRegressor>("RandomForestRegressor", &[]),
            // Classification
            classifier::<models::pls::PlsDa>("PLSDA", &[]),
            classifier::<models::discriminant::LinearDiscriminantAnalysis>("LinearDiscriminantAnalysis", &["LDA"]),
            classifier::<models::logistic::LogisticRegression>("LogisticRegression", &[]),
            classifier::<models::neighbors::KNeighbors>("KNeighborsClassifier", &[]),
            classifier::<models::forest::RandomForestClassifier>("RandomForestClassifier", &[]),
            // Augmenters
            augmenter::<augmenters::GaussianAdditiveNoise>("GaussianAdditiveNoise", &["AdditiveNoise"]),
            augmenter::<augmenters::MultiplicativeNoise>("MultiplicativeNoise", &["GainDrift"]),
            augmenter::<augmenters::LinearBaselineDrift>("LinearBaselineDrift", &["BaselineDrift"]),
            augmenter::<augmenters::WavelengthShift>("WavelengthShift", &["AxisShift"]),
            // Filters
            filter::<filters::YOutlierFilter>("YOutlierFilter", &["TargetOutliers"]),
            filter::<filters::XOutlierFilter>("XOutlierFilter", &[]),
            filter::<filters::T2Filter>("T2Filter", &["T2Outliers"]),
            filter::<filters::QFilter>("QFilter", &["QOutliers"]),
        ]
    });
    &ENTRIES
}

/// The packages whose operators mean what ours of the same name do.
pub(crate) const NAMESAKES: [&str; 4] = ["sklearn", "nirs4all", "chemotools", "outfold"];
/// Their operators that share a name with ours, but not its computation or its defaults.
const FALSE_FRIENDS: [(&str, &str); 2] = [("chemotools", "SavitzkyGolay"), ("chemotools", "MinMaxScaler")];

pub struct Entry {
    pub name: &'static str,
    pub aliases: &'static [&'static str],
    pub kind: Kind,
    schema: fn() -> Schema,
    parameters: Vec<String>,
    pub(crate) inert: &'static [&'static str],
    pub(crate) fixed: Value,
    complete: fn(&Params) -> Result<Params>,
    build: fn(&Params) -> Result<Built>,
}

/// An operator ready to run.
pub(crate) enum Built {
    Transform(Box<dyn Transform>),
    Model(Box<dyn Model>),
    Filter(Box<dyn Filter>),
}

pub trait Declared: Parameters + Serialize + DeserializeOwned + JsonSchema + 'static {}

impl<T: Parameters + Serialize + DeserializeOwned + JsonSchema + 'static> Declared for T {}

type Names = &'static [&'static str];

pub fn transform<T: Transform + Declared>(name: &'static str, aliases: Names) -> Entry {
    Entry::new::<T>(name, aliases, Kind::Transform, |params| Ok(Built::Transform(Box::new(parse::<T>(params)?))))
}

pub fn augmenter<T: Transform + Declared>(name: &'static str, aliases: Names) -> Entry {
    Entry { kind: Kind::Augmenter, ..transform::<T>(name, aliases) }
}

pub fn regressor<T: Model + Declared>(name: &'static str, aliases: Names) -> Entry {
    let kind = Kind::Model(Task::Regression);
    Entry::new::<T>(name, aliases, kind, |params| Ok(Built::Model(Box::new(parse::<T>(params)?))))
}

pub fn classifier<T: Model + Declared>(name: &'static str, aliases: Names) -> Entry {
    Entry { kind: Kind::Model(Task::Classification), ..regressor::<T>(name, aliases) }
}

pub fn filter<T: Filter + Declared>(name: &'static str, aliases: Names) -> Entry {
    Entry::new::<T>(name, aliases, Kind::Filter, |params| Ok(Built::Filter(Box::new(parse::<T>(params)?))))
}

impl Entry {
    fn new<T: Declared>(name: &'static str, aliases: Names, kind: Kind, build: fn(&Params) -> Result<Built>) -> Self {
        let schema = || schemars::schema_for!(T);
        let properties = schema().remove("properties");
        let parameters = properties.iter().filter_map(Value::as_object).flat_map(Params::keys).cloned().collect();
        let complete = |params: &Params| match serde_json::to_value(parse::<T>(params)?) {
            Ok(Value::Object(params)) => Ok(params),
            _ => Err(Error::internal("an operator's parameters are not a struct")),
        };
        Self { name, aliases, kind, schema, parameters, inert: T::inert(), fixed: T::fixed(), complete, build }
    }

    /// The JSON Schema of the parameters, with their defaults and descriptions.
    pub fn schema(&self) -> Schema {
        (self.schema)()
    }

    /// What the operator does.
    pub fn doc(&self) -> String {
        self.schema().get("description").and_then(Value::as_str).unwrap_or_default().to_owned()
    }

    /// For the schema of pipelines. It has the parameters that are accepted and not used, too.
    pub(crate) fn listing(&self) -> Listing {
        let mut parameters = self.schema().to_value();
        for (name, only) in self.fixed.as_object().into_iter().flatten() {
            parameters["properties"][name] = json!({"description": "Accepted at this value only.", "const": only});
        }
        for &name in self.inert {
            parameters["properties"][name] = json!({"description": "Accepted, with no effect on the result."});
        }
        if self.kind == Kind::Filter {
            parameters["properties"]["tag_name"] = json!({"description": "The tag that it sets."});
        }
        Listing { names: self.names().collect(), parameters }
    }

    fn names(&self) -> impl Iterator<Item = &'static str> {
        std::iter::once(self.name).chain(self.aliases.iter().copied())
    }

    pub(crate) fn resolve(&self, given: &Params) -> Result<Operator> {
        let mut own = Params::new();
        for (name, value) in given {
            if self.parameters.contains(name) {
                own.insert(name.clone(), value.clone());
            } else if let Some(only) = self.fixed.get(name) {
                require(whole(value) == whole(only), name, format!("is supported only as {only}, not as {value}"))
                    .map_err(|error| error.with("unsupported", true))?;
            } else if !self.inert.contains(&name.as_str()) {
                let message = format!("{} has no parameter `{name}`", self.name);
                let hint = suggest(name, &self.parameters);
                return Err(Error::validation("unknown_parameter", message, hint).with("parameter", name.as_str()));
            }
        }
        let params = (self.complete)(&own)?;
        let mut traits = Traits { kind: self.kind, ..Traits::default() };
        let path = match (self.build)(&params)? {
            Built::Transform(transform) => {
                traits.stateless = self.kind == Kind::Transform && transform.stateless();
                traits.invertible = transform.inverse().is_some();
                transform.path()
            }
            Built::Model(model) => model.path(),
            Built::Filter(filter) => {
                traits.reads_own_target = filter.reads_own_target();
                filter.path()
            }
        };
        traits.path = path.map(str::to_owned);
        Ok(Operator { name: self.name.to_owned(), params, traits })
    }
}

/// Finds an operator by bare name, alias or dotted path.
pub fn find(name: &str) -> Result<&'static Entry> {
    static BY_NAME: LazyLock<BTreeMap<&str, &Entry>> =
        LazyLock::new(|| entries().iter().flat_map(|entry| entry.names().map(move |name| (name, entry))).collect());
    let refuse = |message, hint| Error::validation("unknown_operator", message, hint).with("operator", name);
    let bare = name.rsplit('.').next().unwrap_or(name);
    let Some(&entry) = BY_NAME.get(bare) else {
        let hint = suggest(bare, entries().iter().flat_map(Entry::names));
        return Err(refuse(format!("there is no operator `{name}`"), hint));
    };
    match name.split_once('.') {
        Some((package, _)) if !NAMESAKES.contains(&package) => Err(refuse(
            format!("`{name}` belongs to the package `{package}`, whose operators are not built in"),
            format!("Write `{}` to use the built-in operator of that name.", entry.name),
        )),
        Some((package, _)) if FALSE_FRIENDS.contains(&(package, bare)) => Err(refuse(
            format!("`{name}` does not compute what the built-in `{}` does", entry.name),
            format!("Write `{}` to use the built-in operator, and check its parameters.", entry.name),
        )),
        _ => Ok(entry),
    }
}

pub(crate) fn build(operator: &Operator) -> Result<Built> {
    (find(&operator.name)?.build)(&operator.params)
}

/// Reads and checks parameters. 5.0 stands for 5 only where a fraction is refused, since some tell 1.0 from 1.
fn parse<T: Declared>(params: &Params) -> Result<T> {
    let fault = match serde_path_to_error::deserialize::<_, T>(params) {
        Ok(parsed) => return parsed.check().map(|()| parsed),
        Err(fault) => fault,
    };
    let name = fault.path().iter().next().map(ToString::to_string).unwrap_or_default();
    let Some(value) = params.get(&name) else {
        return Err(Error::validation("invalid_parameter", fault.inner().to_string(), "Give it under `params`."));
    };
    if whole(value) != *value {
        let mut params = params.clone();
        params.insert(name, whole(value));
        return parse(&params);
    }
    let cause = fault.inner().to_string();
    let rule = match cause.split_once(", expected ").map(|(_, expected)| expected) {
        Some("usize" | "u64" | "u32") => "must be a whole number that is not negative".to_owned(),
        Some("f64") => "must be a number".to_owned(),
        Some("a boolean") => "must be true or false".to_owned(),
        Some(expected) => format!("must be {expected}"),
        None => "must be of another form".to_owned(),
    };
    let error = invalid(&name, format!("{rule}, not {value}"));
    let hint = match value {
        Value::Array(_) => format!("To search over several values, write `{name}: {{_or_: {value}}}`."),
        Value::String(text) if text == "None" => "Write `null` for no value.".to_owned(),
        Value::String(text) if text.parse::<f64>().is_ok() => "Write the number without quotes.".to_owned(),
        // Another word, or a map that is no generator, may be a setting that only the operator's namesake has.
        Value::String(_) if !cause.starts_with("invalid type") => return Err(error.with("unsupported", true)),
        Value::Object(map) if !map.keys().any(|key| key.starts_with('_')) => {
            return Err(error.with("unsupported", true));
        }
        _ => return Err(error),
    };
    Err(Error::validation(&error.code, &error.message, hint).with("parameter", name))
}

/// The value with each float that is a whole number turned into an integer.
fn whole(value: &Value) -> Value {
    match (value, value.as_f64()) {
        (Value::Array(items), _) => items.iter().map(whole).collect(),
        (_, Some(number)) if number.fract() == 0.0 && number.abs() < 2f64.powi(53) => (number as i64).into(),
        _ => value.clone(),
    }
}
