-- Deleting finished jobs, those that ended first.

-- Deletes up to `budget` jobs. Returns whether that was too few.
local function prune(kept_jobs, kept_age, budget)
  flush()
  local excess = (call('HGET', COUNTS, 'finished') or 0) - kept_jobs
  local low, page = '(', 1
  while true do
    local oldest = between(FINISHED, low, '+', page)
    for _, member in ipairs(oldest) do
      local run = load_member(member)
      local unwanted = run.ended <= now - kept_age and run.count or min(run.count, excess)
      if unwanted <= 0 then return false end
      if budget <= 0 then return true end
      local is_cut_short = budget < unwanted
      remove(isolate(run, run.first, min(unwanted, budget)))
      if is_cut_short then return true end
      excess, budget, low = excess - run.count, budget - run.count, '(' .. member
    end
    if #oldest < page then return false end
    page = min(page * 4, 256)
  end
end
