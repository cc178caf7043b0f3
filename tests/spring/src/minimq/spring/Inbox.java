package minimq.spring;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;

/** What a listener has been handed, in order. */
class Inbox<T> {
    private final BlockingQueue<T> items = new LinkedBlockingQueue<>();

    void put(T item) {
        items.add(item);
    }

    T next() throws InterruptedException {
        return take(1).get(0);
    }

    List<T> take(int count) throws InterruptedException {
        List<T> taken = new ArrayList<>();
        while (taken.size() < count) {
            T item = items.poll(Scenarios.DEADLINE_MS, TimeUnit.MILLISECONDS);
            if (item == null) {
                throw new AssertionError("expected " + count + " deliveries, got " + taken);
            }
            taken.add(item);
        }
        return taken;
    }

    List<T> takeSorted(int count) throws InterruptedException {
        return take(count).stream().sorted().toList();
    }
}
