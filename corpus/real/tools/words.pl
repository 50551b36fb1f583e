# Counts pairs of first letters, and rewrites each line.
use strict;
my %pairs;
while (my $line = <>) {
    my @words = split ' ', $line;
    $pairs{substr($words[$_], 0, 1) . substr($words[$_ + 1], 0, 1)}++ for 0 .. $#words - 1;
    print join(",", map { ucfirst } sort @words), "\n";
}
print "$_ $pairs{$_}\n" for sort keys %pairs;
