"""The threshold for a review budget, from a plain list of past rows."""

import math


def budgeted(days, chances, budget):
    """Whether each row is an alert. `days` are times, in periods of the budget."""
    memory = max(2, 50 / budget)
    repaying = max(2, memory / 4)
    past, raised_on = [], []  # [level, weight] of each row; the day of each alert
    dry, dry_exposure = [], 0  # the levels since enough last passed
    last_step = threshold = None
    exposure = debt = share = carry = 0
    for day, chance in zip(days, chances, strict=True):
        level = None if not chance > 0 else math.floor(32 * math.log2(chance / (1 - chance)))
        is_over = None not in (level, threshold) and (
            level > threshold or (level == threshold and carry + share >= 1)
        )
        is_alert = is_over and raised_on.count(math.floor(day)) < math.ceil(1.25 * budget)
        yield is_alert
        if level is None and last_step is None:
            continue
        if level == threshold:
            carry = (carry + share) % 1
        last_step = day if last_step is None else last_step
        if day - last_step >= 1 / 24:
            elapsed, last_step = min(day - last_step, 1), day
            debt = max(debt - budget * elapsed * (exposure > 0), -2 * budget * repaying)
            exposure, dry_exposure = exposure + elapsed, dry_exposure + elapsed
            bar = math.inf if threshold is None else threshold
            usual = sum(w for one, w in past if one >= bar) / (sum(w for _, w in past) or 1)
            if sum(one >= bar for one in dry) >= usual * len(dry) / 4:
                dry, dry_exposure = [], 0
            elif dry_exposure >= 1 and usual * len(dry) >= 12:
                past, exposure, dry, dry_exposure = [[one, 1] for one in dry], dry_exposure, [], 0
            wanted = budget * math.exp(-debt / budget / repaying) * exposure
            threshold, share = -math.inf, 1
            for candidate in sorted({level for level, _ in past}, reverse=True):
                weight = sum(weight for level, weight in past if level == candidate)
                if weight > wanted:
                    threshold, share = candidate, wanted / weight
                    break
                wanted -= weight
            kept = math.exp(-elapsed / memory)
            exposure, past = exposure * kept, [[level, weight * kept] for level, weight in past]
        raised_on += [math.floor(day)] * is_alert
        debt += is_alert
        past += [[level, 1]] * (level is not None)
        dry += [level] * (level is not None)
