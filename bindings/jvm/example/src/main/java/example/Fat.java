package example;

import java.nio.file.Path;
import org.outfold.Input;
import org.outfold.Job;
import org.outfold.Model;
import org.outfold.Outfold;
import org.outfold.Run;

/** {@code fit DATA PIPELINE MODEL} chooses a model of fat content, and {@code predict DATA MODEL} prints CSV. */
public final class Fat {
    private Fat() {
    }

    public static void main(String[] arguments) {
        Input data = Input.file(Path.of(arguments[1]));
        if (arguments[0].equals("fit")) {
            Job job = Job.builder().target("fat").pipeline(Path.of(arguments[2])).build();
            try (Run run = Outfold.run(job, data); Model model = run.model()) {
                System.out.println("expected error: " + run.summary().get("nested_score").asDouble());
                model.save(Path.of(arguments[3]));
            }
        } else {
            try (Model model = Outfold.load(Path.of(arguments[2]))) {
                System.out.print(model.predictTable(data).table().toCsv());
            }
        }
    }
}
