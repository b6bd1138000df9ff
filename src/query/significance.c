/* SPDX-License-Identifier: MIT */
/* Hypergeometric and t tails, and empirical Bayes for variances. */
#include "query/significance.h"

#include <glib.h>
#include <math.h>

enum {
    BISECTIONS = 50,
    PRIOR_MIN_VARIANCES = 10,
    /* More would let many quiet zones vouch for a noisy one. */
    PRIOR_MAX_DEGREES = 16
};

static double log_choose(size_t n, size_t k)
{
    int sign; /* lgamma() would write a global */
    return lgamma_r((double)n + 1, &sign) - lgamma_r((double)k + 1, &sign) -
           lgamma_r((double)(n - k) + 1, &sign);
}

double pz_log_chance_of_hits(size_t all, size_t marked, size_t drawn, size_t hits)
{
    /* At or below what is expected the chance is large, and its value of no interest. */
    if ((double)hits * (double)all <= (double)marked * (double)drawn)
        return 0;
    double sum = 1, term = 1;
    for (size_t k = hits; k < MIN(marked, drawn) && term > sum * 1e-12; k++) {
        term *= (double)(marked - k) * (double)(drawn - k) /
                ((double)(k + 1) * (double)(all + k + 1 - marked - drawn));
        sum += term;
    }
    return log_choose(marked, hits) + log_choose(all - marked, drawn - hits) -
           log_choose(all, drawn) + log(sum);
}

/* For whole degrees of freedom the t distribution is a finite series in the angle. */
static double student_tail(double degrees, double t)
{
    if (isinf(degrees))
        return erfc(t / M_SQRT2) / 2;
    int whole = MAX((int)degrees, 1), odd = whole % 2;
    double angle = atan(t / sqrt(whole)), term = odd ? cos(angle) : 1, sum = 0;
    for (int power = odd; power <= whole - 2; power += 2) {
        sum += term;
        term *= cos(angle) * cos(angle) * (power + 1) / (power + 2);
    }
    double within = odd ? (angle + sin(angle) * sum) * M_2_PI : sin(angle) * sum;
    return (1 - within) / 2;
}

double pz_student_quantile(double degrees, double tail)
{
    double low = 0, high = 1;
    while (student_tail(degrees, high) > tail && high < 1e12)
        high *= 2;
    for (int i = 0; i < BISECTIONS; i++) {
        double middle = (low + high) / 2;
        *(student_tail(degrees, middle) > tail ? &low : &high) = middle;
    }
    return high;
}

/* The mean and variance of log(s^2 / sigma^2), which are a digamma and a trigamma. */
static void log_variance_moments(double degrees, double *mean, double *variance)
{
    double x = degrees / 2;
    *mean = -log(x);
    *variance = 0;
    for (int step = 0; step < 6; step++) {
        *mean -= 1 / x;
        *variance += 1 / (x * x);
        x++;
    }
    *mean += log(x) - 1 / (2 * x) - 1 / (12 * x * x);
    *variance += 1 / x + 1 / (2 * x * x) + 1 / (6 * x * x * x);
}

pz_variance_prior pz_fit_variance_prior(const double *variances, size_t count, double degrees)
{
    if (count < PRIOR_MIN_VARIANCES || degrees < 1)
        return (pz_variance_prior){0};
    double mean = 0, spread = 0, own_bias, own_spread;
    for (size_t i = 0; i < count; i++)
        mean += log(variances[i]) / (double)count;
    for (size_t i = 0; i < count; i++)
        spread += pow(log(variances[i]) - mean, 2) / (double)(count - 1);
    log_variance_moments(degrees, &own_bias, &own_spread);

    for (int prior = PRIOR_MAX_DEGREES; prior > 0; prior--) {
        double bias, allowed;
        log_variance_moments(prior, &bias, &allowed);
        if (allowed >= spread - own_spread)
            return (pz_variance_prior){exp(mean - own_bias + bias), prior};
    }
    return (pz_variance_prior){0};
}
