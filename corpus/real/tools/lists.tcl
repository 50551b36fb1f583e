# Fills, sorts and joins a dictionary in each pass.
for {set pass 0} {$pass < [lindex $argv 0]} {incr pass} {
    set scores [dict create]
    for {set index 0} {$index < 100} {incr index} { dict set scores "key$index" [expr {rand()}] }
    puts [string length [join [lsort -real [dict values $scores]] ,]]
}
