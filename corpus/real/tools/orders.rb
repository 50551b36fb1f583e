# Builds, serialises and parses a batch of orders in each pass.
require "json"

Integer(ARGV[0]).times do |pass|
  orders = Array.new(50) { |index| { id: index, note: "order #{pass} " * 10, prices: [index, pass] } }
  puts JSON.parse(JSON.generate(orders)).sum { |order| order["prices"].sum }
end
