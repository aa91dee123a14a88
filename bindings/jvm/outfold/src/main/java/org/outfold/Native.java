package org.outfold;

import java.util.Arrays;
import java.util.List;

/**
 * The native methods. Documents cross as JSON text, and other compound values as the arrays that {@code pack} gives.
 *
 * <p>The native side trusts these types, so change both sides together.
 */
final class Native {
    private Native() {
    }

    /** The native side calls this for the exception to throw. */
    static Throwable exception(String described) {
        return OutfoldException.of(Json.trusted(described));
    }

    static native String version();
    static native long liveHandles();
    static native void release(long id);
    static native long runtimeNew(Object[] controllers, Bridge store, Bridge cache, String options);

    static native long tableRead(String path, int threads);
    static native long tableOfColumns(Object[] columns);
    static native long tableOfMatrix(Object[] matrix, String[] names);
    static native long tableOfIpc(byte[] bytes);
    static native long tableOfStream(long address);
    static native long tableOfProvider(Bridge provider, String description);
    static native Object[] tableColumns(Table table);
    static native Object[] tableNames(Table table);
    static native byte[] tableToIpc(Table table);
    static native void tableToStream(Table table, long address);
    static native byte[] columnsToIpc(Object[] columns);
    static native void columnsToStream(Object[] columns, long address);
    static native byte[] columnsToCsv(Object[] columns);
    static native void columnsSave(Object[] columns, String path);

    static native String inspect(String roles, Object[] inputs);
    static native String plan(OutfoldRuntime runtime, String job, Object[] inputs, String view);
    static native long runStart(OutfoldRuntime runtime, String job, Object[] inputs);
    static native long replayStart(OutfoldRuntime runtime, String request, Object[] inputs);
    /** Serves a request, if one comes. Gives null, or a phase and its counts, or at the end an empty phase. */
    static native Object[] runNext(Run run, long milliseconds);
    static native void runCancel(Run run);
    static native String runSummary(Run run);
    static native Object[] runTable(Run run, String name);
    static native String runReport(Run run);
    static native long runModel(Run run);
    static native String exportProvenance(String request);

    static native long modelLoad(OutfoldRuntime runtime, String path);
    static native long modelOfBytes(OutfoldRuntime runtime, byte[] bytes);
    static native void modelSave(Model model, String path);
    static native byte[] modelBytes(Model model);
    static native String modelDescribe(Model model);
    static native String modelBundle(Model model);
    static native Object[] modelOutputs(Model model);
    static native Object[] modelPredict(Model model, String options, Object[] inputs);
    static native void modelPredictMatrix(
        Model model, Object cells, int kind, int startRow, int endRow, int columns, int threads, double[] values,
        int[] classes);
    static native long modelExplain(Model model, String options, Object[] inputs);

    static native String contractList();
    static native String contractSchema(String name);
    static native String contractValidate(String name, String document, String context);
    static native String dataPlan(String request);
    static native Object[] fuse(String fusion);
    static native Object[] collate(String features, String policy);
    static native Object[] collateFloats(String features, String policy);
    static native Object[] reduce(String relations, String reduction, Object[] values);
    static native String select(String policy, String candidates);
    static native Object[] joinOof(String request, Object[] folds, Object[] predictions);
    static native Object[] predictionTensor(String predictions, String bundle, int byColumn);
    static native Object[] predictionTable(String predictions, String bundle);

    static native long providerNew(String envelope, String[] targets, Object[] buffers);
    static native String providerManifests(Provider provider);
    static native long providerMaterialize(Provider provider, String request);
    static native String dataBindings(Provider.Data data);
    static native long dataView(Provider.Data data, String selector);
    static native Object[] viewIdentity(Provider.View view);
    static native Object[] viewTarget(Provider.View view, String id);
    static native Object[] viewTargets(Provider.View view, String[] ids);
    static native Object[] viewFeatures(Provider.View view, String selector);
    static native Object[] viewCollate(Provider.View view, String selector, String policy);
    static native Object[] viewCollateFloats(Provider.View view, String selector, String policy);

    static native long adaptersFit(String plan, Object[] sources);
    static native Object[] adaptersApply(Adapters adapters, Object[] sources);
    static native String adaptersSave(Adapters adapters);
    static native long adaptersLoad(String saved);
    static native long adapterStoreNew();
    static native long adapterStoreRegister(AdapterStore store, String reference);
    static native long adapterStoreMaterialize(AdapterStore store, String id, String fingerprint);
    static native void adapterStoreRelease(AdapterStore store, String id);

    static List<String> strings(Object packed) {
        return Arrays.stream((Object[]) packed).map(String.class::cast).toList();
    }

    static String[] texts(List<Json> documents) {
        return documents.stream().map(Json::toString).toArray(String[]::new);
    }

    static int threads(int count) {
        if (count < 0) {
            throw OutfoldException.argument("`threads` is " + count + ", and must be at least 1, or 0 for all cores");
        }
        return count;
    }
}
