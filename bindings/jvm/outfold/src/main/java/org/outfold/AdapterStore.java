package org.outfold;

/** References to fitted adapters, by adapter id. The host keeps the adapters themselves. */
public final class AdapterStore extends Handle {
    private AdapterStore(long id) {
        super(id);
    }

    public static AdapterStore create() {
        NativeLibrary.load();
        return new AdapterStore(Native.adapterStoreNew());
    }

    /** Adds a {@code fitted_adapter_ref}, and gives its number in this store. */
    public long register(Json reference) {
        return Native.adapterStoreRegister(this, reference.toString());
    }

    /** The number of a registered adapter, if it was fitted with the given parameters. */
    public long materialize(String adapterId, String paramsFingerprint) {
        return Native.adapterStoreMaterialize(this, adapterId, paramsFingerprint);
    }

    public void release(String adapterId) {
        Native.adapterStoreRelease(this, adapterId);
    }
}
