package org.outfold;

import java.time.Duration;
import java.util.Optional;
import java.util.function.Consumer;

/** A search, a replay or an explanation, going on or ended. Closing it cancels it. */
public final class Run extends Handle {
    /** How long an interruption may go unnoticed. */
    private static final long POLL_MILLISECONDS = 20;

    private final boolean hosted;

    /** Both counts are 0 before the fits begin. */
    public record Progress(String phase, long done, long total, Optional<Duration> timeLeft) {
    }

    Run(long id, boolean hosted) {
        super(id);
        this.hosted = hosted;
    }

    /**
     * Drives the run to its end. Controllers, providers and stores are called on this thread, and what they throw
     * is thrown from here.
     *
     * <p>Interrupting the thread cancels the run. It then fails with the code {@code cancelled}, and the thread
     * stays interrupted.
     */
    public Run await() {
        return await(progress -> { });
    }

    /** As {@link #await()}. If the listener throws, the run is cancelled. */
    public Run await(Consumer<Progress> listener) {
        while (true) {
            if (Thread.currentThread().isInterrupted()) {
                cancel();
            }
            Object[] event = Native.runNext(this, POLL_MILLISECONDS);
            if (event == null) {
                continue;
            }
            long[] counts = (long[]) event[1];
            if (counts.length == 0) {
                return this;
            }
            Optional<Duration> left = Optional.of(counts[2]).filter(seconds -> seconds >= 0).map(Duration::ofSeconds);
            try {
                listener.accept(new Progress((String) event[0], counts[0], counts[1], left));
            } catch (Throwable thrown) {
                cancel();
                throw thrown;
            }
        }
    }

    /** For a run that its caller would never get to close. */
    Run awaitOrClose() {
        try {
            return await();
        } catch (Throwable thrown) {
            close();
            throw thrown;
        }
    }

    /** Asks the run to stop, from any thread. Unless it has ended, it then fails with the code {@code cancelled}. */
    public void cancel() {
        Native.runCancel(this);
    }

    /** The {@code summary} document. A shard's is its {@code shard_result}. */
    public Json summary() {
        return findings().document();
    }

    /** The summary, with lines for people on the roles that the run used. */
    public Findings findings() {
        return Findings.unpack(Native.runSummary(this));
    }

    /** A row for each candidate, best first. */
    public Columns leaderboard() {
        return table("leaderboard");
    }

    /** The winner's out-of-fold predictions. */
    public Columns oof() {
        return table("oof");
    }

    /** The final model's predictions for the test data. */
    public Columns test() {
        return table("test");
    }

    /** Any table by name, such as a replay's {@code result} or those that an explanation's summary lists. */
    public Columns table(String name) {
        return Columns.unpack(Native.runTable(this, name));
    }

    /** One HTML page that needs no other file. */
    public String report() {
        return Native.runReport(this);
    }

    /** A new handle on the refitted winner, which outlives the run. */
    public Model model() {
        return new Model(Native.runModel(this), hosted);
    }
}
