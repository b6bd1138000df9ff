-- SPDX-License-Identifier: MIT
-- The workload of docs/tutorial.md: a shop that keeps many carts and renders one for each request.
--
-- usage: lua shop.lua [--fixed]     (--fixed renders the offers once, and so makes less garbage)

local CUSTOMERS, REQUESTS = 50000, 20000

local carts = {}
for customer = 1, CUSTOMERS do
  carts[customer] = {owner = "customer " .. customer, items = {}}
end

local function render_offer()
  local offer = {name = "item " .. math.random(1000), percent = math.random(50)}
  return string.format("<p>%d%% off %s</p>", offer.percent, offer.name)
end

local next_offer = render_offer
if arg[1] == "--fixed" then
  local rendered = {}
  for i = 1, 1000 do rendered[i] = render_offer() end
  next_offer = function() return rendered[math.random(#rendered)] end
end

local function handle(customer)
  local cart = carts[customer]
  table.insert(cart.items, {name = "item " .. math.random(1000), cents = math.random(9999)})

  local page = {"<h1>" .. cart.owner .. "</h1>"}
  for _, item in ipairs(cart.items) do
    page[#page + 1] = string.format("<li>%s: %.2f</li>", item.name, item.cents / 100)
  end
  for _ = 1, 10 do
    page[#page + 1] = next_offer()
  end
  return table.concat(page)
end

math.randomseed(1)
for _ = 1, REQUESTS do
  assert(pcall(handle, math.random(CUSTOMERS)))
end
