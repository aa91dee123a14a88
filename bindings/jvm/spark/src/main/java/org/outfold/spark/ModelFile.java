package org.outfold.spark;

import java.io.Serial;
import java.io.Serializable;
import org.outfold.Model;
import org.outfold.Outfold;

/** A model file that each process loads on first use. An executor holds one copy of a broadcast. */
final class ModelFile implements Serializable {
    @Serial
    private static final long serialVersionUID = 1;

    final byte[] bytes;
    private transient Model model;

    ModelFile(byte[] bytes) {
        this.bytes = bytes;
    }

    synchronized Model model() {
        if (model == null) {
            model = Outfold.load(bytes);
        }
        return model;
    }
}
