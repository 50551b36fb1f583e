-- Makes a generation of particles in each pass. With a second argument, it keeps a snapshot of each.
local snapshots = {}
for pass = 1, tonumber(arg[1]) do
  local particles = {}
  for index = 1, 200 do particles[index] = { x = math.random(), name = "p" .. index } end
  table.sort(particles, function(a, b) return a.x < b.x end)
  local snapshot = string.rep(string.format("%08d", pass), 2000)
  if arg[2] then snapshots[pass] = snapshot end
  print(particles[1].name)
end
