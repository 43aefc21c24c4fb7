/* A program with markers. Try: weft record --markers -- build/examples/shop && weft replay */
#include <stdio.h>
#include <unistd.h>
#include <weft/mark.h>

struct Item {
  const char* name;
  double price;
};

static const struct Item catalogue[] = {{"tea", 3.5}, {"kettle", 24}, {"cup", 6.25}};

static void charge(long order, double amount) {
  WEFT_BEGIN(shop, payment, "order=%ld", order);
  usleep(amount > 10 ? 3000 : 1000);
  WEFT_END(shop, payment, "status=%s", amount > 10 ? "checked" : "ok");
}

int main(void) {
  double takings = 0;
  for (long id = 1; id <= 3; id++) {
    const struct Item* item = &catalogue[id - 1];
    WEFT_MARK(shop, order_placed, "id=%ld price=%f item=%s", id, item->price, item->name);
    charge(id, item->price);
    takings += item->price;
    WEFT_COUNTER(shop, takings, takings);
  }
  printf("took %.2f\n", takings);
  return 0;
}
