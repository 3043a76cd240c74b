-- Storing a batch of new jobs. In ARGV that is the number of its queues with a capacity, the number
-- of its runs, each such queue with its capacity, and each run's count, spec and arguments.

local function refusal(capacities, from, to)
  flush()
  local demands, keys = {}, {}
  for at = from, to, 3 do
    local _, _, kind, _, key = parse_spec(ARGV[at + 1])
    local queue = kind_of(kind).queue
    if key == '' or not (keys[key] or call('HEXISTS', UNIQUES, key) == 1) then
      demands[queue] = (demands[queue] or 0) + ARGV[at]
    end
    keys[key] = true
  end
  for queue, added in pairs(demands) do
    if capacities[queue] then
      local waiting = tonumber(call('HGET', COUNTS, 'waiting' .. queue) or 0)
      if waiting + added > capacities[queue] then
        return { sub(queue, 2), capacities[queue], waiting, added }
      end
    end
  end
end

local function store(from, to)
  local ids = {}
  for at = from, to, 3 do
    local key = select(5, parse_spec(ARGV[at + 1]))
    local id = key ~= '' and call('HGET', UNIQUES, key)
    if not id then
      local run = create(ARGV[at + 1], now, tonumber(ARGV[at]), ARGV[at + 2])
      number_of(run.kind.queue)
      retake_key(run)
      id = run.id
    end
    ids[#ids + 1] = id
    -- This bounds the memory that a large batch takes in Lua.
    if #touched >= 1024 then
      flush()
      loaded = {}
    end
  end
  return table.concat(ids)
end

-- Where the runs of the batch at ARGV[at] begin and end.
local function bounds_of_batch(at)
  local from = at + 2 + 2 * ARGV[at]
  return from, from + 3 * ARGV[at + 1] - 1
end

-- Returns the first id of each run; or a full queue, its capacity, the jobs that wait and the jobs
-- that found no room.
local function enqueue(at)
  local from, to = bounds_of_batch(at)
  local capacities = {}
  for queue_at = at + 2, from - 1, 2 do capacities[ARGV[queue_at]] = tonumber(ARGV[queue_at + 1]) end
  return next(capacities) and refusal(capacities, from, to) or store(from, to)
end
