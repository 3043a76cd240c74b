<?php
// A long-lived worker: find . -type f | taskyard run --worker -- php checksum.php

function handle(string $path): array
{
    if (!file_exists($path)) {
        return ['error' => 'no such file', 'retry' => false];
    }
    return ['output' => hash_file('sha256', $path) . "  $path"];
}

// PHP only warns of a file that it cannot read.
set_error_handler(fn (int $level, string $message) => throw new ErrorException($message));

$replies = fopen('php://fd/3', 'w');
while (($line = fgets(STDIN)) !== false) {
    $request = json_decode($line, true);
    try {
        $reply = handle($request['input']);
    } catch (Throwable $error) {
        $reply = ['error' => $error->getMessage()];
    }
    fwrite($replies, json_encode(['id' => $request['id']] + $reply) . "\n");
}
