package org.outfold;

import java.lang.ref.Cleaner;

/** Something in native memory. Threads may share it. If it is never closed, it goes when it is garbage collected. */
public abstract class Handle implements AutoCloseable {
    private static final Cleaner CLEANER = Cleaner.create();

    /** The native side reads this. */
    private final long id;
    private final Cleaner.Cleanable cleanable;

    Handle(long id) {
        this.id = id;
        cleanable = CLEANER.register(this, () -> Native.release(id));
    }

    /** Frees it once calls under way have ended. Closing again does nothing, and any other use is an error. */
    @Override
    public final void close() {
        cleanable.clean();
    }

    @Override
    public String toString() {
        return getClass().getSimpleName() + " " + id;
    }
}
