//! Features that stay with a host, from one of its operators to the next.

use std::sync::{Arc, Mutex};

use outfold_data::{Features, Matrix, Result};
use outfold_engine::controller::{Controller, Fit, Monitor, Params, Place, Supervision};
use outfold_engine::host::{
    ControllerManifest, HeldRows, Host, Keeper, NodeResult, Partition, Router, Task, TaskResult, held_source,
};
use outfold_engine::progress::Phase;
use outfold_ops::Builtin;
use serde_json::json;

const VIEW: u64 = u64::MAX;

/// Answers every task with its id as a handle.
struct Holder {
    manifests: [ControllerManifest; 1],
    seen: Mutex<Vec<Task>>,
    released: Mutex<Vec<u64>>,
}

impl Host for Holder {
    fn manifests(&self) -> &[ControllerManifest] {
        &self.manifests
    }

    fn invoke(&self, tasks: &[Task]) -> Vec<Result<TaskResult>> {
        self.seen.lock().unwrap().extend_from_slice(tasks);
        let answer = |task: &Task| {
            let (lineage, handle) = (task.header.lineage, Some(task.header.lineage.task_id));
            let header = NodeResult { schema_version: 1, lineage, handle, rows: None, backend: None, location: None };
            Ok(TaskResult { header, values: None, payload: None })
        };
        tasks.iter().map(answer).collect()
    }

    fn release(&self, handle: u64) {
        self.released.lock().unwrap().push(handle);
    }

    fn needs_host_thread(&self) -> bool {
        false
    }
}

struct Provider;

impl HeldRows for Provider {
    fn view(&self, rows: &[u32], _: Partition, _: Place) -> Result<(u64, Keeper, Vec<u32>)> {
        Ok((VIEW, Arc::new(()), rows.to_vec()))
    }
}

#[test]
fn a_transforms_output_reaches_the_next_task_by_handle_with_its_provenance() {
    let manifest = json!({
        "schema_version": 1, "controller_id": "holder", "controller_version": "1", "operator_kind": "transform",
        "supported_phases": ["FIT_CV"], "capabilities": ["holds_features"],
    });
    let manifests = [serde_json::from_value(manifest).unwrap()];
    let host = Arc::new(Holder { manifests, seen: Mutex::default(), released: Mutex::default() });
    let router = Router::new(Arc::new(Builtin), &[host.clone() as Arc<dyn Host>], None).unwrap();
    let (operator, monitor) = (&router.resolve("Any", &Params::new()).unwrap(), &Monitor::default());
    let through = |features: &Features| {
        let supervision = &Supervision { targets: Matrix::zeros(features.rows(), 1), ..Supervision::default() };
        let place = Place { phase: Phase::FitCv, node: 0, training_set: 3 };
        router
            .fit(Fit { operator, features, supervision, seed: 0, place, monitor })
            .unwrap()
            .apply(features, None)
            .unwrap()
    };

    let source = Features { blocks: vec![held_source("nir", &[7, 8, 9], Arc::new(Provider))] };
    through(&through(&source).take_rows(&[2, 0]));

    let seen = std::mem::take(&mut *host.seen.lock().unwrap());
    assert!(seen.iter().all(|task| task.train.features.is_none() && task.input.features.is_none()));
    let [first, second] = [0, 2].map(|fit| &seen[fit].header.train.as_ref().unwrap().pieces[0]);
    assert_eq!((first.handle, &first.rows[..], &first.provenance), (VIEW, &[7, 8, 9][..], &None));
    let (maker, provenance) = (seen[1].header.lineage, second.provenance.as_ref().unwrap());
    assert_eq!((second.handle, &second.rows[..], &second.positions[..]), (maker.task_id, &[2, 0][..], &[0, 1][..]));
    assert_eq!((&*provenance.controller_id, provenance.phase, provenance.lineage), ("holder", Phase::FitCv, maker));

    let handles: Vec<u64> = seen.into_iter().map(|task| task.header.lineage.task_id).collect();
    let mut released = host.released.lock().unwrap().clone();
    released.sort_unstable();
    assert_eq!(released, handles);
}
