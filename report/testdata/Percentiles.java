import java.io.File;
import org.HdrHistogram.Histogram;
import org.HdrHistogram.HistogramLogReader;

/** Prints a log's last end time in ms, its count, and the given percentiles of its sum. */
public class Percentiles {
    public static void main(String[] args) throws Exception {
        HistogramLogReader reader = new HistogramLogReader(new File(args[0]));
        Histogram sum = (Histogram) reader.nextIntervalHistogram();
        while (reader.hasNext()) {
            sum.add((Histogram) reader.nextIntervalHistogram());
        }
        System.out.print(sum.getEndTimeStamp() + " " + sum.getTotalCount());
        for (int i = 1; i < args.length; i++) {
            System.out.print(" " + sum.getValueAtPercentile(Double.parseDouble(args[i])));
        }
    }
}
