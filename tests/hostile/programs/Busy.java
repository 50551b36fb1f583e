/** Compiled code, a collection, null checks that the JVM makes by SIGSEGV, a thread and a child. */
public class Busy {
    public static void main(String[] arguments) throws Exception {
        Thread thread = new Thread(() -> {
            int caught = 0;
            for (int i = 0; i < 200000; i++) {
                String text = i % 10 == 0 ? null : "number " + i;
                try { text.length(); } catch (NullPointerException expected) { caught++; }
            }
            System.gc();
            System.out.println(caught + " caught");
        });
        thread.start();
        thread.join();
        new ProcessBuilder("echo", "child").inheritIO().start().waitFor();
        System.exit(3);
    }
}
