// Waits for the end of its input. Its use of the network's names links it to the C library.
package main

import (
	"fmt"
	"io"
	_ "net"
	"os"
)

func main() {
	fmt.Println("waiting")
	io.Copy(io.Discard, os.Stdin)
	fmt.Println("unharmed")
}
