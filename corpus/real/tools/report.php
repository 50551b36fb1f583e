<?php
// Formats, encodes and hashes a table in each pass.
for ($pass = 0; $pass < (int) $argv[1]; $pass++) {
    $rows = array_map(fn($id) => ["id" => $id, "name" => sprintf("row %d of %d", $id, $pass)], range(1, 100));
    echo hash("sha256", gzcompress(preg_replace('/\d+/', '<$0>', json_encode($rows)))), "\n";
}
